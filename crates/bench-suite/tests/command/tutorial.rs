//! The commands of `docs/tutorial.md`, as a reader would paste them.

#![cfg(unix)]

use crate::shell::Shell;

const TUTORIAL: &str = include_str!("../../../../docs/tutorial.md");

fn extract_code_blocks(language: &str) -> impl Iterator<Item = &'static str> {
    TUTORIAL.split("```").filter_map(move |block| block.strip_prefix(language))
}

#[test]
fn the_tutorial_runs_and_prints_what_it_shows() {
    let output = Shell::new().run_script(&extract_code_blocks("sh\n").collect::<String>());
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout).unwrap();
    for line in extract_code_blocks("text\n").flat_map(str::lines) {
        assert!(printed.contains(line), "`{line}` is not in:\n{printed}");
    }
}
