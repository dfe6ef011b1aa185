//! The workflows on which the semantics are tested.

mod values;

reprise_sdk::export_app!(values::exact, values::echo, values::entropy, values::note);
