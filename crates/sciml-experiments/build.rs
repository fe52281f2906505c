//! Lets this crate's tests find libtorch.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Ok(argument) = std::env::var("DEP_SCIML_TRAIN_LINK_ARG") {
        println!("cargo::rustc-link-arg={argument}");
    }
}
