#include "apps/cli/command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>

#include "src/fail.hpp"

namespace meshla::cli {
namespace {

constexpr Index most_threads = 1024;
constexpr Index largest_int = std::numeric_limits<int>::max();

// Decimal only: CLI11's own conversion would read "010" as eight.
std::optional<Index> parse_number(std::string_view text, Index least, Index most) {
  Index value = 0;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data(), end, value);
  if (parsed.ec != std::errc{} || parsed.ptr != end || value < least || value > most) return {};
  return value;
}

GridShape parse_grid(std::string_view text) {
  const std::size_t cross = text.find_first_of("xX");
  const auto rows = parse_number(text.substr(0, cross), 1, largest_int);
  const auto cols = parse_number(text.substr(cross + 1), 1, largest_int);
  require(cross != std::string_view::npos && rows && cols,
          "--grid: '{}' is not of the form PxQ, such as 2x3", text);
  return {static_cast<int>(*rows), static_cast<int>(*cols)};
}

// An empty word is usually a shell variable that was never set.
void require_filled(const std::string& name, const std::string& text) {
  require(!text.empty(), "{}: the value is empty", name);
}

void declare_common(CLI::App& command, CommonFlags& common) {
  command.option_defaults()->group("Common options");
  Flags flags(command);
  flags.text("--backend", common.backend, "Where to compute (default: host); see `meshla info`");
  command
      .add_option_function<std::string>(
          "--grid", [&common](const std::string& text) { common.grid = parse_grid(text); },
          "Rows and columns of ranks (default: to suit the matrix)")
      ->type_name("PxQ");
  flags.number("--nb", common.block, 1, largest_int, "Block size of the layout (default: tuned)");
  flags.number("--threads", common.threads, 1, most_threads,
               "Threads of each rank (default: its share of the cores)");
  flags.text("--config", common.config, "A TOML file that overrides tuning keys");
  flags.toggle("--json", common.json, "Print one JSON object per line, failures included");
  flags.toggle("-v,--verbose", common.verbose, "Log each step on standard error");
  flags.toggle("-q,--quiet", common.quiet, "No progress, warnings or log");
  command.get_option("--quiet")->excludes("--verbose");
}

}  // namespace

void Flags::texts(const std::string& name, std::vector<std::string>& values,
                  const std::string& help, Presence presence) {
  const auto store = [name, &values](const std::vector<std::string>& words) {
    for (const std::string& word : words) require_filled(name, word);
    values = words;
  };
  command_.add_option_function<std::vector<std::string>>(name, store, help)
      ->required(presence == Presence::required);
}

void Flags::text(const std::string& name, std::string& value, const std::string& help,
                 Presence presence) {
  const auto store = [name, &value](const std::string& text) {
    require_filled(name, text);
    value = text;
  };
  command_.add_option_function<std::string>(name, store, help)
      ->required(presence == Presence::required);
}

void Flags::number(const std::string& name, Index& value, Index least, Index most,
                   const std::string& help) {
  const auto store = [name, &value, least, most](const std::string& text) {
    const std::optional<Index> number = parse_number(text, least, most);
    require(number.has_value(), "{}: '{}' is not a whole number from {} to {}", name, text, least,
            most);
    value = *number;
  };
  command_.add_option_function<std::string>(name, store, help)->type_name("N");
}

void Flags::fraction(const std::string& name, std::optional<double>& value,
                     const std::string& help) {
  const auto store = [name, &value](const std::string& text) {
    double number = 0;
    const char* const end = text.data() + text.size();
    require(std::from_chars(text.data(), end, number).ptr == end && number > 0 && number < 1,
            "{}: '{}' is not a number between 0 and 1, such as 1e-8", name, text);
    value = number;
  };
  command_.add_option_function<std::string>(name, store, help)->type_name("X");
}

void Flags::bytes(const std::string& name, Index& value, const std::string& help) {
  const auto store = [name, &value](const std::string& text) {
    const std::size_t unit = std::string_view("KkMmGgTt").find(text.empty() ? ' ' : text.back());
    const bool has_unit = unit != std::string_view::npos;
    const std::size_t shift = has_unit ? 10 * (unit / 2 + 1) : 0;
    const auto number = parse_number(text.substr(0, text.size() - (has_unit ? 1 : 0)), 0,
                                     std::numeric_limits<Index>::max() >> shift);
    require(number.has_value(), "{}: '{}' is not a number of bytes, such as 4096, 512M or 16G",
            name, text);
    value = *number << shift;
  };
  command_.add_option_function<std::string>(name, store, help)->type_name("SIZE");
}

void Flags::toggle(const std::string& name, bool& value, const std::string& help) {
  command_.add_flag(name, value, help)->disable_flag_override();
}

void Flags::pick(const std::string& name, const std::vector<std::string>& words,
                 const std::string& help, Presence presence,
                 const std::function<void(std::size_t)>& choose) {
  const auto store = [name, words, choose](const std::string& text) {
    const auto found = std::find(words.begin(), words.end(), text);
    require(found != words.end(), "{}: '{}' is not one of {}", name, text, fmt::join(words, ", "));
    choose(static_cast<std::size_t>(found - words.begin()));
  };
  command_.add_option_function<std::string>(name, store, help)
      ->type_name(fmt::format("{}", fmt::join(words, "|")))
      ->required(presence == Presence::required);
}

void parse_pairs(const std::vector<std::pair<std::string, std::string>>& pairs,
                 const std::function<void(Flags&)>& declare) {
  CLI::App app;
  app.set_help_flag();
  Flags flags(app);
  declare(flags);
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) names.push_back(option->get_single_name());

  std::vector<std::string> words;
  for (const auto& pair : pairs) {
    std::string name = pair.first;
    std::replace(name.begin(), name.end(), '_', '-');
    require(std::find(names.begin(), names.end(), name) != names.end(),
            "'{}' is not one of the options {}", pair.first, fmt::join(names, ", "));
    require_filled(name, pair.second);
    words.push_back(fmt::format("--{}={}", name, pair.second));
  }
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    fail(Error::Kind::input, "{}", error.what());
  }
}

Request parse_command_line(std::span<const std::string> arguments,
                           std::span<const std::unique_ptr<Command>> commands) {
  Request request;
  const bool has_subcommands = commands.size() > 1;
  CLI::App app(has_subcommands ? "Distributed linear solvers. Runs alone or under mpirun."
                               : commands.front()->summary(),
               has_subcommands ? "meshla" : commands.front()->name());
  app.set_version_flag("--version", "meshla " MESHLA_VERSION);
  if (has_subcommands) app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);

  std::vector<std::string> names;
  for (const auto& command : commands) {
    CLI::App& parser =
        has_subcommands ? *app.add_subcommand(command->name(), command->summary()) : app;
    Flags flags(parser);
    command->declare(flags);
    declare_common(parser, request.flags);
    parser.callback([&request, &command] { request.command = command.get(); });
    names.push_back(command->name());
  }

  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    return {nullptr, {}, app.help()};
  } catch (const CLI::CallForVersion& version) {
    return {nullptr, {}, version.what()};
  } catch (const CLI::ParseError& error) {
    require(has_subcommands, "{} (see `{} --help`)", error.what(), app.get_name());
    const auto chosen = app.get_subcommands();
    require(chosen.empty(), "{} (see `meshla {} --help`)", error.what(),
            chosen.empty() ? "" : chosen.front()->get_name());
  }
  require(request.command != nullptr, "{}; the commands are {} (see `meshla --help`)",
          arguments.empty() ? "no command given"
                            : fmt::format("'{}' is not a command", arguments.front()),
          fmt::join(names, ", "));
  return request;
}

}  // namespace meshla::cli
