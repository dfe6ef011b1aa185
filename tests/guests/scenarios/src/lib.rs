//! The workflows on which the semantics are tested.

mod cancellation;
mod endings;
mod interpreter;
mod patches;
mod phases;
mod signals;
mod steps;
mod threads;
mod values;
mod world;

reprise_sdk::export_app!(
    cancellation::cleanup,
    cancellation::activity_and_child,
    cancellation::stubborn,
    cancellation::stubborn_branches,
    cancellation::shielded,
    cancellation::half_shielded,
    cancellation::booking,
    cancellation::parent,
    endings::inspects_error,
    endings::panics,
    endings::panics_differently,
    endings::aborts,
    interpreter::interpret,
    patches::before_patch,
    patches::with_patch,
    patches::with_deprecated_patch,
    patches::with_moved_patch,
    patches::with_faulty_patch,
    phases::counter,
    phases::total,
    phases::timed_counter,
    phases::two_counters,
    phases::counter_in_a_branch,
    phases::late_counter,
    phases::rival_counters,
    phases::dropped_counter,
    phases::meddled_with,
    phases::meddling,
    signals::two_signals,
    signals::polling,
    signals::either_signal,
    signals::rival_waits,
    signals::sender,
    signals::relay,
    steps::repeat,
    threads::sequence,
    threads::two_branches,
    threads::nested_branches,
    threads::branches,
    threads::joined_parallels,
    threads::channel,
    threads::race,
    threads::coin_tosses,
    threads::deadline,
    threads::dropped_parallel,
    threads::never_polled,
    threads::unordered,
    threads::wide_join,
    threads::deadlock,
    values::exact,
    values::echo,
    values::entropy,
    values::note,
    world::clocks,
    world::odd_sleeps,
    world::draws,
    world::blocking_sleep,
    world::network,
    world::surroundings,
    world::chatty,
    world::large_input,
    world::with_options,
    world::introspective,
);
