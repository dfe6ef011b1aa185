//! `include_dir!` does not tell cargo what it reads.

fn main() {
    for embedded in ["template", "../../wit", "../../guest-sdk", "../testing"] {
        println!("cargo::rerun-if-changed={embedded}");
    }
}
