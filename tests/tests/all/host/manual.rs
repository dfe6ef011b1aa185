//! The commands and the settings that the manual shows.

use std::{fs, process::Command};

use reprise_tests::{
    guests,
    host::{Home, Ran, binary},
};

/// The fenced blocks of a page, each with its language.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.split_once('\n')).collect()
}

fn pages() -> Vec<String> {
    let manual = fs::read_dir(guests::workspace().join("docs")).unwrap();
    let paths = manual.map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let paths = paths.chain([guests::workspace().join("README.md")]);
    paths
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

/// Each `$` line is run in one shell, and the lines under it must be in what it prints.
#[test]
fn the_tutorial_works_word_for_word() {
    const NEXT: &str = "--- next command ---";
    let tutorial = fs::read_to_string(guests::workspace().join("docs/tutorial.md")).unwrap();
    let mut script = "set -e; exec 2>&1; trap 'kill $(jobs -p) || true' EXIT\n".to_owned();
    let mut expected: Vec<Vec<&str>> = vec![vec![]];
    for (language, block) in blocks(&tutorial) {
        if language == "rust" {
            script += &format!("cat > claims/src/lib.rs <<'END'\n{block}END\n");
            continue;
        }
        for line in block.lines() {
            match line.strip_prefix("$ ") {
                Some(command) => {
                    script += &format!("echo '{NEXT}'\n{command}\n");
                    expected.push(Vec::new());
                }
                None => expected.last_mut().unwrap().push(line),
            }
        }
    }

    let (home, outside) = (Home::new(), tempfile::tempdir().unwrap());
    let path = format!("{}:{}", binary().parent().unwrap().display(), env!("PATH"));
    let mut shell = Command::new("bash");
    shell
        .args(["-c", &script])
        .current_dir(outside.path())
        .env("PATH", path);
    shell.env(
        "CARGO_TARGET_DIR",
        guests::target_directory().join("new-app"),
    );
    shell
        .env("REPRISE_DATA", home.path())
        .env("REPRISE_CACHE", guests::code_cache());
    let ran = Ran::of(&mut shell);
    let printed: Vec<_> = ran.ok().split(NEXT).collect();
    assert_eq!(printed.len(), expected.len());
    for (printed, lines) in printed.iter().zip(expected) {
        assert!(
            lines.iter().all(|line| printed.contains(line)),
            "{lines:?} in {printed}"
        );
    }
}

/// With `--help` last, a command's words are checked and nothing is done.
#[test]
fn every_command_in_the_manual_exists_with_its_options() {
    let (home, pages) = (Home::new(), pages());
    let lines = pages
        .iter()
        .flat_map(|page| blocks(page))
        .filter(|block| block.0 == "sh");
    let lines = lines.flat_map(|(_, block)| block.lines());
    let commands: Vec<_> = lines
        .filter_map(|line| line.strip_prefix("reprise "))
        .collect();
    assert!(commands.len() > 20);
    for command in commands {
        let words = command.split(['>', '#', '|', '<', '\\']).next().unwrap();
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("\"$0\" {words} --help")])
            .arg(binary());
        Ran::of(shell.current_dir(home.path())).says(0, &["Usage:"]);
    }
}

#[test]
fn every_configuration_in_the_manual_is_valid() {
    let pages = pages();
    let all = pages.iter().flat_map(|page| blocks(page));
    let settings: Vec<_> = all.filter(|block| block.0 == "toml").collect();
    assert!(settings.len() >= 3);
    for (_, toml) in settings {
        Home::configured(toml).run(&["list"]).says(0, &["STATUS"]);
    }
}
