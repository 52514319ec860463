# Holds one run of scale-check.sh to the theory. It reads the --verbose log and the monitor's files.

function largest(values,    key, most) {
  for (key in values) if (values[key] > most) most = values[key]
  return most
}

function mean(values,    key, sum) {
  for (key in values) sum += values[key]
  return sum / ranks
}

function require(holds, complaint) {
  if (holds) return
  print "  FAILED: " complaint
  failed = 1
}

# Sets the bytes that a rank receives, the most messages that it should send, and the bytes it holds.
function predict(    share, others, steps, depth) {
  share = 8 * n * n / ranks
  others = (p - 1) / p
  steps = n / nb
  depth = log(ranks) / log(2)
  held = (work ~ /lu|cholesky|qr/ ? 2 : 1) * share + 4 * 8 * nb * n / p
  message_bound = steps * (4 * p + 2 * depth) + 300 * depth
  if (work == "hpl") bytes = others * share * (p + 2)
  if (work == "lu") bytes = others * share * (p + 3)
  if (work == "cholesky") bytes = others * share * (p + 1)
  if (work == "qr") {
    bytes = others * share * (1.5 * p + 1)
    # Each solve applies the reflectors eight at a time.
    message_bound += n * depth / p
  }
  if (work ~ /npy|mtx/) {
    bytes = share * (2 * (1 - 1 / ranks) + others)
    message_bound = 2 * (n * n / 65536) * (1 / p + 4 * depth / ranks) + steps + 50 * depth
  }
  if (work == "cg") {
    # Two planes in each iteration, and some ten vectors that change their layout.
    bytes = (iterations * 2 * side ^ 2 + 10 * side ^ 3 / ranks) * 8 * (1 - 1 / ranks)
    message_bound = iterations * (2 + 2 * depth) + 200 * depth + 6 * ranks
    held = 350 * side ^ 3 / ranks
  }
}

/ rank [0-9]+ sent .* held at most / {
  counted[$3] = $11
  memory[$3] = $(NF - 1) - idle
}
match($0, /"iterations": *[0-9]+/) { iterations = substr($0, RSTART + 13, RLENGTH - 13) }
$1 == "E" && $5 == "bytes" {
  sent[$2] += $4
  received[$3] += $4
  messages[$2] += $6
}

END {
  ranks = p * p
  predict()
  # Code that an idle run never touches, packed operands, pieces of files, and MPI's buffers.
  allowed = held + 16e6
  busiest = largest(sent) > largest(received) ? largest(sent) : largest(received)
  printf format, work, ranks, sprintf("%.1f", bytes / 1e6), sprintf("%.1f", mean(received) / 1e6),
    sprintf("%.1f", busiest / 1e6), sprintf("%.0f%%", 100 * mean(counted) / mean(received)),
    int(mean(messages)), largest(messages), sprintf("%.1f", largest(memory) / 1e6),
    sprintf("%.1f", allowed / 1e6)

  require(mean(received) > 0.8 * bytes && mean(received) < 1.4 * bytes, "the bytes are off the theory")
  require(busiest < 1.7 * mean(received), "one rank is a funnel for bytes")
  require(mean(messages) < message_bound, "there are more than " int(message_bound) " messages")
  require(largest(messages) < 2 * mean(messages), "one rank is a funnel for messages")
  require(largest(memory) > 0 && largest(memory) < allowed, "a rank holds too much memory")
  # A sum counts once, though MPI passes it on several times.
  require(mean(counted) > (work == "qr" ? 0.5 : 0.9) * mean(received) &&
    mean(counted) < 1.05 * mean(received), "--verbose does not count what MPI carried")
  exit failed
}
