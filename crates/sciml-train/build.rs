//! Compiles the C++ sources, and computes the linker argument with which binaries find libtorch.

use std::{env, path::PathBuf};

const SOURCES: [&str; 2] = ["src/bridge.cpp", "src/threads.cpp"];

fn main() {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    let library = env::var_os("DEP_TCH_LIBTORCH_LIB")
        .map(PathBuf::from)
        .or_else(|| Some(PathBuf::from(env::var_os("LIBTORCH")?).join("lib")))
        .expect("libtorch was not found; run `make libtorch`, or set LIBTORCH");
    let root = env::var_os("LIBTORCH_INCLUDE").map_or_else(|| library.join(".."), PathBuf::from);
    let abi = env::var("LIBTORCH_CXX11_ABI").unwrap_or_else(|_| "1".into());
    cc::Build::new()
        .cpp(true)
        .std("c++20")
        .warnings(false)
        .include(root.join("include"))
        .include(root.join("include/torch/csrc/api/include"))
        .define("_GLIBCXX_USE_CXX11_ABI", abi.as_str())
        .files(SOURCES)
        .compile("sciml_bridge");

    let rpath = format!("-Wl,-rpath,{}", library.display());
    let argument = match env::var("CARGO_CFG_TARGET_OS").as_deref() {
        // No symbol of libtorch.so is referenced, but it loads the CUDA kernels.
        Ok("linux") => format!("{rpath},--push-state,--no-as-needed,-ltorch,--pop-state"),
        Ok("windows") => format!("/LIBPATH:{}", library.display()),
        _ => rpath,
    };
    println!("cargo::rustc-link-arg={argument}");
    println!("cargo::metadata=link_arg={argument}");
}
