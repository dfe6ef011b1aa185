//! Tests Reprise apps under a virtual clock
