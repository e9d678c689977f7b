//! Each piece of work beside its baseline. `scripts/bench` prints the ratios.

mod kubernetes;
mod pure;

use std::{hint::black_box, time::Duration};

use criterion::Criterion;

/// Measures `NAME/ours` and `NAME/baseline`.
fn compare<A, B>(
    criterion: &mut Criterion,
    name: &str,
    mut ours: impl FnMut() -> A,
    mut baseline: impl FnMut() -> B,
) {
    let mut group = criterion.benchmark_group(name);
    group.bench_function("ours", |bencher| bencher.iter(|| black_box(ours())));
    group.bench_function("baseline", |bencher| bencher.iter(|| black_box(baseline())));
}

fn main() -> anyhow::Result<()> {
    let criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2));
    let mut criterion = criterion.sample_size(30).nresamples(2000).configure_from_args();
    pure::measure(&mut criterion)?;
    kubernetes::measure(&mut criterion)
}
