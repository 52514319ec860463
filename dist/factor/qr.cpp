#include "dist/factor/qr_tree.hpp"
#include "dist/factor/reflectors.hpp"
#include "dist/factor/schedule.hpp"
#include "meshla/factor.hpp"

namespace meshla {
namespace {

template <Scalar T>
View<T> r_of(const Panel<T>& panel) {
  return panel.extra(0);
}

template <Scalar T>
View<T> t_of(const Panel<T>& panel) {
  return panel.extra(1);
}

/// Until now the reflectors had their ones and zeros where r belongs.
template <Scalar T>
void put_back_r(Lane& lane, const Panel<T>& panel, const MatrixRef<T>& a) {
  const Temporaries temporaries(lane);
  const MatrixRef<T> diagonal = a.block(panel.range(), panel.range());
  const auto r =
      aligned(lane, replicated(a.grid(), r_of(panel)), diagonal.row_axis(), diagonal.col_axis());
  lane.kernels<T>().copy(Op::none, r.local(), diagonal.local(), diagonal.local_mask(Mask::upper()));
}

}  // namespace

template <Scalar T>
std::vector<T> factor_qr(const MatrixRef<T>& a) {
  const Tuning& tuning = a.grid().tuning();
  const Index count = std::min(a.rows(), a.cols());
  // Each panel of a tall matrix is a pass through memory. Wide ones cost no room unless they
  // travel.
  const Index order = a.col_axis().processes() == 1 ? a.rows() : count;
  const StepPlan<T> plan{"QR", a, Op::none,
                         plan_steps(tuning, a.col_axis(), count, tuning.qr_panel(order)), 2};
  const Index scalars = count + qr_panel_workspace(tuning, a.row_axis(), widest(plan.steps));
  const Call call(a.grid(), plan.workspace() + scalars * Index{sizeof(T)});
  const View<T> tau = call.lane().scratch.take<T>(1, count);

  run_with_lookahead<T>(
      plan, {
                .factor =
                    [&](Lane& lane, const Panel<T>& v) {
                      factor_qr_panel(lane, v.entries(), r_of(v), t_of(v));
                    },
                .update =
                    [&](Lane& lane, const Panel<T>& v, Range columns) {
                      reflect(lane, Side::left, Op::adjoint, v.entries(), t_of(v),
                              a.block({v.range().begin, a.rows()}, columns));
                    },
                .retire =
                    [&](Lane& lane, const Panel<T>& v) {
                      put_back_r(lane, v, a);
                      const View<T> t_diagonal(t_of(v).data(), 1, v.width(), v.width() + 1);
                      lane.kernels<T>().copy(Op::none, t_diagonal, tau.col_block(v.range()), {});
                    },
            });
  return call.lane().download(tau);
}

#define MESHLA_INSTANTIATE(T) template decltype(factor_qr<T>) factor_qr<T>;
MESHLA_FOR_EACH_SCALAR(MESHLA_INSTANTIATE)

}  // namespace meshla
