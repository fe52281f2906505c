//! What the command tells a user who does not know it yet.

use std::fs;

use crate::shell::Shell;

fn get_stdout(shell: &Shell, line: &str) -> String {
    let output = shell.run_command(line);
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_help_of_every_command_has_an_example_of_it() {
    let (shell, mut commands, mut count) = (Shell::new(), vec![String::new()], 0);
    while let Some(command) = commands.pop() {
        let help = get_stdout(&shell, &format!("{command} --help"));
        let examples = help.split_once("\nExample").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("sciml{command} ")), "{command}: {help}");
        let listed = help.lines().skip_while(|&line| line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next());
        commands
            .extend(names.filter(|&name| name != "help").map(|name| format!("{command} {name}")));
        count += 1;
    }
    assert!(count >= 15, "{count}");
}

#[test]
fn completions_know_the_options_of_subcommands() {
    let shell = Shell::new();
    for name in ["bash", "zsh", "fish"] {
        assert!(
            get_stdout(&shell, &format!("completions {name}")).contains("frame-interval"),
            "{name}"
        );
    }
}

#[test]
fn a_mistyped_name_gets_the_valid_ones() {
    let shell = Shell::new();
    fs::write(shell.path("flow.csv"), "x,y,speed\n0,0,1\n1,0,2\n").unwrap();
    fs::write(shell.path("scene.toml"), "size = [1, 1]\nspaceing = 0.1\n").unwrap();
    for (line, words) in [
        ("derive flow.csv --field sped --op value --out o.csv", "it has x, y, speed"),
        ("derive flow.csv --field speed --op grad --out o.csv", "gradient"),
        ("simulate liquid --scene scene.toml --out o", "`spacing`, `duration`"),
    ] {
        shell.assert_refuses(line, words);
    }
}
