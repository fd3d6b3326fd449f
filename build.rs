//! A hook lives for two milliseconds, so how the binary is loaded is much of its cost.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").unwrap_or_default().ends_with("linux-gnu") {
        // A fixed address spares a hundred pages of relocations.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder linked in, there is one shared library fewer to load.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
    }
}
