//! How files are saved, which may be read, and when they have changed.

use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink;

use super::language::fleet;
use super::{Project, UNKNOWN};

#[test]
fn files_saved_on_windows_give_the_same_result() {
    let savings: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| {
            format!("\u{feff}{}", text.replace('\n', "\r\n"))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| {
            format!("\u{feff}{}", text.trim_end())
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect()
        },
    ];
    let described = |project: &Project| project.relative(&format!("{:?}", project.evaluate()));
    for save in savings {
        let project = fleet();
        let expected = described(&project);
        for file in walkdir::WalkDir::new(project.root())
            .into_iter()
            .map(Result::unwrap)
            .filter(|it| it.path().is_file())
        {
            fs::write(file.path(), save(&fs::read_to_string(file.path()).unwrap())).unwrap();
        }
        assert_eq!(described(&project), expected);
    }
}

#[test]
fn text_in_a_windows_code_page_is_unknown_and_not_misread() {
    for expression in ["var.note", "\"a ${var.note}\"", "file(\"note\")"] {
        let project = Project::probing(expression, "variable \"note\" {}")
            .with("terraform.tfvars", b"note = \"caf\xe9\"\n")
            .with("note", b"caf\xe9");
        assert!(project.reason().contains("save the file as UTF-8"), "{expression}");
    }
    assert_eq!(
        Project::probing("local.a", "").with("a.tf", b"# caf\xe9\nlocals { a = 1 }\n").probe(),
        1
    );
}

#[test]
fn a_character_that_looks_right_and_is_not_is_named() {
    let cases = [
        ("locals {\r  a = 1\r}\r", "carriage return"),
        ("# note\rlocals {\r}\r", "carriage return"),
        ("locals {\n  a\u{a0}= 1\n}\n", "no-break space"),
        ("locals {\n  a =\u{a0}1\n}\n", "no-break space"),
        ("locals {\n\u{a0} a = 1\n}\n", "no-break space"),
        ("locals {\n  a = “b”\n}\n", "curly quote"),
        ("locals {\n  a = <<EOT \nb\nEOT\n}\n", "no space between"),
    ];
    for (text, cause) in cases {
        let error = Project::new(text).load().err().unwrap().to_string();
        assert!(error.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn a_file_that_a_git_filter_would_replace_is_unknown() {
    for text in ["version https://git-lfs.github.com/spec/v1\nsize 9\n", "\0GITCRYPT\0abc"] {
        let project = Project::probing("file(\"ranges\")", "").with("ranges", text);
        assert!(project.reason().contains("Git LFS or encrypted"));
    }
}

#[test]
fn editors_files_are_passed_over() {
    let project = Project::probing("1", "")
        .with(".#main.tf", "}")
        .with("main.tf~", "}")
        .with("folder.tf/a", "}");
    assert_eq!(project.probe(), 1);
}

#[test]
#[cfg(unix)]
fn functions_read_nothing_outside_the_root_and_its_modules() {
    let beside_a_secret = |expression: &str| {
        let project = Project::probing(
            expression,
            "module \"m\" { source = \"../m\" }\nmodule \"no_code\" { source = \"../\" }",
        )
        .with("../m/main.tf", "")
        .with("../m/ranges", "10.0.0.0/8")
        .with("../private/secret", "hunter2");
        symlink("../private/secret", project.root().join("link")).unwrap();
        symlink("../private", project.root().join("folder")).unwrap();
        project
    };
    let escapes = [
        "file(\"../private/secret\")",
        "file(\"link\")",
        "file(\"folder/secret\")",
        "can(file(\"../private/absent\"))",
        "can(file(\"~/secret\"))",
        "fileset(\"../private\", \"*\")",
        "fileset(\".\", \"../private/*\")",
        "fileset(\".\", \"folder/*\")",
    ];
    for expression in escapes {
        assert_eq!(
            beside_a_secret(expression).reason(),
            "it reads a file outside the root and its modules, or in .git",
            "{expression}"
        );
    }
    assert_eq!(beside_a_secret("fileset(\".\", \"**\")").probe(), UNKNOWN);
    assert_eq!(beside_a_secret("file(\"../m/ranges\")").probe(), "10.0.0.0/8");
}

#[test]
#[cfg(unix)]
fn a_link_that_leaves_the_root_is_not_read_and_what_it_could_change_is_unknown() {
    let linking = |name: &str, content: &str| {
        let project =
            Project::probing("var.a", "variable \"a\" { default = 1 }").with("../shared", content);
        symlink("../shared", project.root().join(name)).unwrap();
        project
    };
    let code = linking("shared.tf", "this would not parse");
    assert_eq!(code.reason(), "the default of var.a does not count: shared.tf was not read");
    assert_eq!(code.relative(&code.evaluate().unevaluated[0].at), "shared.tf:1");
    assert!(linking("override.tf", "").evaluate().resources.is_empty());

    let mut values = linking("shared.auto.tfvars", "a = 2");
    assert_eq!(
        values.reason(),
        "shared.auto.tfvars links to a file that is missing or outside the root; name it as a var \
         file"
    );
    values.var_files.push(values.root().join("../shared"));
    assert_eq!(values.probe(), 2);
}

#[test]
#[cfg(unix)]
fn anything_in_a_repository_is_read_and_nothing_beyond() {
    let reading = |expression: &str| {
        let outside = Project::new("output \"o\" { value = 1 }");
        let expression = expression.replace("OUTSIDE", outside.root().to_str().unwrap());
        let call = "module \"m\" { source = \"../link\" }";
        let mut project = Project::probing(&expression, call)
            .with("../shared/ranges", "10.0.0.0/8")
            .with("../shared/locals.tf", "locals { a = 1 }");
        project.in_repository();
        symlink("../shared/locals.tf", project.root().join("locals.tf")).unwrap();
        symlink(outside.root(), project.root().join("../link")).unwrap();
        project.probe()
    };
    assert_eq!(reading("file(\"../shared/ranges\")"), "10.0.0.0/8");
    assert_eq!(reading("local.a"), 1);
    for beyond in ["file(\"OUTSIDE/main.tf\")", "file(\"../link/main.tf\")", "module.m.o"] {
        assert_eq!(reading(beyond), UNKNOWN, "{beyond}");
    }
}

#[test]
#[cfg(unix)]
fn no_function_reads_what_git_or_terraform_keeps() {
    let secrets = [
        ".git/config",
        "inner/.GIT/config",
        "link",
        "linked/config",
        "elsewhere/config",
        ".terraform/terraform.tfstate",
        "backend",
        "gha-creds-1.json",
    ];
    for is_in_repository in [false, true] {
        let reading = |expression: &str| {
            let mut project = Project::probing(expression, "")
                .with(".git/config", "hunter2")
                .with("inner/.GIT/config", "hunter2")
                .with("elsewhere/config", "hunter2")
                .with("elsewhere/HEAD", "")
                .with("elsewhere/objects/a", "")
                .with("elsewhere/refs/a", "")
                .with(".terraform/terraform.tfstate", "hunter2")
                .with("gha-creds-1.json", "hunter2");
            symlink(".git/config", project.root().join("link")).unwrap();
            symlink(".git", project.root().join("linked")).unwrap();
            symlink(".terraform/terraform.tfstate", project.root().join("backend")).unwrap();
            if is_in_repository {
                project.in_repository();
            }
            project.probe()
        };
        for path in secrets {
            for call in ["file(P)", "filebase64(P)", "filemd5(P)", "templatefile(P, {})"] {
                let call = call.replace('P', &format!("{path:?}"));
                assert_eq!(reading(&call), UNKNOWN, "{call}");
            }
        }
        assert_eq!(reading("fileset(\".git\", \"*\")"), UNKNOWN);
        assert_eq!(reading("fileset(\"inner\", \"**\")"), serde_json::json!([]));
    }
}

#[test]
fn code_is_current_until_something_that_was_read_changes() {
    let is_current_after = |change: &dyn Fn(&Project)| {
        let project = fleet()
            .with("later.tf", "module \"later\" { source = \"./later\" }")
            .with("remote.tf", "module \"remote\" { source = \"a/b/c\" }");
        let code = project.load().unwrap();
        project.evaluate_with(&code).unwrap();
        change(&project);
        code.is_current()
    };
    let matter = [
        "main.tf",
        "new.tf",
        "modules/rules/new.tf.json",
        "later/main.tf",
        "terraform.tfvars",
        "new.auto.tfvars",
        "env/prod.tfvars",
        "rules/common.yaml",
        "rules/new.yaml",
        ".terraform/modules/modules.json",
    ];
    for file in matter {
        assert!(!is_current_after(&|project| project.write(file, "# changed")), "{file}");
    }
    assert!(!is_current_after(
        &|project| fs::remove_file(project.root().join("main_override.tf")).unwrap()
    ));
    for file in ["terraform.tfstate", "env/dev.tfvars", "README.md"] {
        assert!(is_current_after(&|project| project.write(file, "# changed")), "{file}");
    }
}

#[test]
fn a_var_file_that_appears_is_noticed() {
    let mut project = Project::probing("1", "");
    project.var_files.push(project.root().join("prod.tfvars"));
    let code = project.load().unwrap();
    assert!(project.evaluate_with(&code).is_err() && code.is_current());
    project.write("prod.tfvars", "");
    assert!(!code.is_current());
}
