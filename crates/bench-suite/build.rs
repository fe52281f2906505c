//! Lets binaries find libtorch and each other. The benches, examples and formats share this script.

fn main() {
    // OUT_DIR is <programs>/build/<package>/out.
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default());
    let programs = out.ancestors().nth(3).unwrap_or(&out).display().to_string();
    // `cargo install` deletes its directory, and anyone could then make one of that name.
    let programs = if programs.contains("cargo-install") { "" } else { &programs };
    println!("cargo::rustc-env=SCIML_BUILT_IN={programs}");
    println!("cargo::rerun-if-env-changed=DEP_GMLS_NN_LINK_ARG");
    if let Ok(argument) = std::env::var("DEP_GMLS_NN_LINK_ARG") {
        // The command loads CUDA only when it trains, which spares every other run 300 MB.
        // The benches run on the CPU.
        let is_example = std::env::var("CARGO_PKG_NAME").is_ok_and(|name| name == "sciml-examples");
        let cut = argument.find(",--push-state").filter(|_| !is_example).unwrap_or(argument.len());
        println!("cargo::rustc-link-arg={}", &argument[..cut]);
    }
}
