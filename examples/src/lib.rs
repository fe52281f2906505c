//! The pages of the manual that hold Rust code, so that `cargo test` compiles and runs it.

#[cfg(doctest)]
#[doc = include_str!("../../docs/tutorial.md")]
mod tutorial {}

#[cfg(all(doctest, feature = "torch"))]
mod with_libtorch {
    #[doc = include_str!("../../docs/architecture.md")]
    mod architecture {}
    #[doc = include_str!("../../docs/dynamics.md")]
    mod dynamics {}
    #[doc = include_str!("../../docs/layers.md")]
    mod layers {}
}

#[test]
fn no_rust_code_of_the_manual_is_left_out() {
    let manual = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    for page in manual.read_dir().unwrap().map(Result::unwrap) {
        let name = page.file_name().into_string().unwrap();
        let text = std::fs::read_to_string(page.path()).unwrap_or_default();
        let is_listed = include_str!("lib.rs").contains(&format!("docs/{name}"));
        assert!(is_listed || !text.contains("```rust"), "list {name} above");
        assert!(!text.contains("```rust,ignore"), "{name}");
    }
}
