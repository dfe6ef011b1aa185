//! The engine as a library, on virtual time. Each test runs with and without the instance cache.

mod activities;
mod children;
mod forks;
mod host;
mod ids;
mod listing;
mod messages;
mod recovery;
mod retention;
mod schedules;
