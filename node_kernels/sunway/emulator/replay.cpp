#include "node_kernels/sunway/emulator/replay.hpp"

#include <utility>

namespace meshla::sunway {

double Replay::run(const Logs& logs, const Model& model, Trace* trace) {
  model_ = &model;
  trace_ = trace;
  channel_free_ = fabric_free_ = 0;
  for (int cpe = 0; cpe < mesh_size; ++cpe) {
    Player& player = players_[cpe];
    player = {.log = logs[cpe], .spans = std::move(player.spans)};
    player.spans.resize(std::max(player.spans.size(), player.log->events.size()));
  }

  runnable_ = members(Scope::mesh, 0);
  while (runnable_ != 0 || !requests_.empty()) {
    if (runnable_ != 0) {
      for_each_cpe(std::exchange(runnable_, 0), [&](int cpe) { advance(cpe); });
      continue;
    }
    const int cpe = requests_.top().second;
    requests_.pop();
    const Event& event = players_[cpe].log->events[players_[cpe].next];
    event.kind == Event::Kind::rma ? start_rma(cpe, event) : start_dma(cpe, event);
    advance(cpe);
  }

  double end = 0;
  for (const Player& player : players_) end = std::max(end, player.now);
  return end;
}

void Replay::advance(int cpe) {
  Player& player = players_[cpe];
  while (true) {
    const Event& event = player.log->events[player.next];
    if (!std::exchange(player.arrived, true)) {
      const double begin = std::exchange(player.now, player.now + event.compute_cycles);
      if (trace_ != nullptr) trace_->add(cpe, Trace::Track::core, "compute", begin, player.now);
    }
    if (event.kind == Event::Kind::end) return;
    if (event.kind == Event::Kind::barrier) return enter_barrier(cpe, Scope{event.amount});
    if (event.kind == Event::Kind::wait) {
      if (!try_wait(cpe, event)) return;
    } else if (event.kind == Event::Kind::rma && !model_->rma_shared) {
      start_rma(cpe, event);
    } else {
      return requests_.emplace(player.now, cpe);
    }
  }
}

void Replay::start_dma(int cpe, const Event& event) {
  Player& player = players_[cpe];
  const bool get = event.kind == Event::Kind::dma_get;
  const Model::Dma& dma = get ? model_->get : model_->put;
  const double turn = std::max(player.now, channel_free_);
  channel_free_ = turn + event.channel_cycles;

  // Small blocks slow one CPE as they slow all, but a lone put outruns the rate of the whole mesh.
  const double lead = std::min(1.0, dma.throughput.back().value / dma.bytes_per_cycle);
  const double streaming =
      std::max(event.amount / dma.bytes_per_cycle, event.channel_cycles * lead);
  const double begin = std::max(turn, player.dma_free);
  player.dma_free = begin + streaming;
  const double cycles = event.amount < model_->dma_large_bytes
                            ? std::max(dma.small_cycles, streaming)
                            : dma.latency_cycles + streaming;
  finish_issue(cpe, Trace::Track::dma, get ? "get" : "put", {begin, begin + cycles});
}

void Replay::start_rma(int cpe, const Event& event) {
  Player& player = players_[cpe];
  double begin = std::max(player.now, player.rma_free);
  if (model_->rma_shared) {
    const double turn = std::max(player.now, fabric_free_);
    fabric_free_ = turn + event.amount / model_->rma_shared_bytes_per_cycle;
    begin = std::max(begin, turn);
  }
  player.rma_free = begin + event.amount / model_->rma_bytes_per_cycle;
  runnable_ |= std::exchange(player.watchers, 0);
  finish_issue(cpe, Trace::Track::rma, "rma",
               {begin, player.rma_free + model_->rma_latency_cycles});
}

void Replay::finish_issue(int cpe, Trace::Track track, const char* name, Span span) {
  Player& player = players_[cpe];
  player.spans[player.next] = span;
  if (trace_ != nullptr) trace_->add(cpe, track, name, span.begin, span.end);
  resume(cpe, "issue", player.now + model_->issue_cycles);
}

bool Replay::try_wait(int cpe, const Event& event) {
  Player& player = players_[cpe];
  for (; player.started < event.amount; ++player.started) {
    const Awaited& transfer = player.log->awaited[player.started];
    if (players_[transfer.cpe].next > transfer.event) continue;
    players_[transfer.cpe].watchers |= only(cpe);
    return false;
  }

  // What arrives from several senders comes in through one port.
  double end = player.now;
  double first_sent = std::numeric_limits<double>::infinity();
  Index received = 0;
  for (; player.waited < event.amount; ++player.waited) {
    const Awaited& transfer = player.log->awaited[player.waited];
    const Player& sender = players_[transfer.cpe];
    end = std::max(end, sender.spans[transfer.event].end);
    if (!transfer.received) continue;
    first_sent = std::min(first_sent, sender.spans[transfer.event].begin);
    received += sender.log->events[transfer.event].amount;
  }
  if (received > 0) {
    end = std::max(
        end, first_sent + received / model_->rma_bytes_per_cycle + model_->rma_latency_cycles);
  }
  resume(cpe, "wait", end);
  return true;
}

void Replay::enter_barrier(int cpe, Scope scope) {
  Gate& gate = gates_[barrier_of(scope, cpe)];
  gate = {gate.arrived | only(cpe), std::max(gate.last, players_[cpe].now)};
  if (gate.arrived != members(scope, cpe)) return;
  for_each_cpe(gate.arrived,
               [&](int member) { resume(member, "barrier", gate.last + model_->barrier_cycles); });
  runnable_ |= std::exchange(gate, {}).arrived;
}

void Replay::resume(int cpe, const char* idle_for, double time) {
  Player& player = players_[cpe];
  if (trace_ != nullptr) trace_->add(cpe, Trace::Track::core, idle_for, player.now, time);
  player.now = time;
  player.arrived = false;
  ++player.next;
}

}  // namespace meshla::sunway
