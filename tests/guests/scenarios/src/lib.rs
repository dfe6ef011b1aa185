//! Guests for the acceptance scenarios
