use crate::shell::{Shell, assert_near};

#[test]
fn a_quick_run_writes_its_numbers_and_is_marked() {
    let shell = Shell::new();
    let report = shell.run_json("reproduce brownian --quick --out report");
    assert_near(&report["results"]["diffusivity"], 1.0, 0.05);
    let read_text = |name| std::fs::read_to_string(shell.path(name)).unwrap();
    let row = format!("brownian,diffusivity,{},,quick", report["results"]["diffusivity"]);
    assert!(read_text("report/results.csv").lines().any(|line| line == row));
    let page = read_text("report/report.html");
    assert!(page.contains("quick run") && page.contains("data:image/png;base64,"));
}

#[test]
fn a_failed_experiment_leaves_the_earlier_report() {
    let shell = Shell::new();
    std::fs::write(shell.path("report.html"), "earlier").unwrap();
    shell.assert_refuses("reproduce drag --flows missing.npz --out .", "drag: ");
    assert_eq!(std::fs::read_to_string(shell.path("report.html")).unwrap(), "earlier");
}
