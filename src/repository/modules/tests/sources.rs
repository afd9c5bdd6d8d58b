//! The spellings of a source.

use super::*;

fn meaning(request: &ModuleRequest) -> Result<String, FetchError> {
    ModuleSource::of(request).map(|source| format!("{} {}", source.package.key(), source.folder))
}

#[test]
fn each_spelling_names_its_package_and_folder() {
    for (source, expected) in [
        ("acme/gke/google", "registry.terraform.io/acme/gke/google  ."),
        ("TFE.example.com:8443/a/b/c//d/./e/", "tfe.example.com:8443/a/b/c  d/e"),
        ("github.com/acme/infra", "https://github.com/acme/infra.git HEAD ."),
        ("github.com/acme/infra/gke?ref=v1", "https://github.com/acme/infra.git v1 gke"),
        ("bitbucket.org/acme/infra.git//a/b", "https://bitbucket.org/acme/infra.git HEAD a/b"),
        ("git::github.com/acme/infra?ref=a%2Fb", "https://github.com/acme/infra.git a/b ."),
        ("git@host.example:a/b.git//c?ref=v1", "ssh://git@host.example/a/b.git v1 c"),
        ("git::me@host.example:v3/a/b", "ssh://me@host.example/v3/a/b HEAD ."),
        ("git::ssh://git@host.example:a/b", "ssh://git@host.example/a/b HEAD ."),
        ("git::ssh://git@host.example:2222/a//b", "ssh://git@host.example:2222/a HEAD b"),
        ("git::https://ci:token@host.example/a?depth=1&ref=v1", "https://host.example/a v1 ."),
        ("https://ci:token@host.example/a.zip//b?c=d", "https://host.example/a.zip?c=d b"),
    ] {
        assert_eq!(meaning(&request(source, "")).unwrap(), expected, "{source}");
    }
    let in_tofu = ModuleRequest { is_tofu: true, ..request("acme/gke/google", "1.2") };
    assert_eq!(meaning(&in_tofu).unwrap(), "registry.opentofu.org/acme/gke/google 1.2.0 .");
}

#[test]
fn other_sources_are_refused_without_being_repeated() {
    for source in [
        "git::http://ci:SECRET@host.example/a",
        "git::ext::sh -c SECRET",
        "git::https://ci:SEC/RET@host.example/a",
        "git::https://ci:SECRET@host.example/a?ref=--upload-pack=x",
        "git::https://ci:SECRET@host.example/a//b/../../c",
        "http://ci:SECRET@host.example/a.zip",
        "https://ci:1/SECRET@host.example/a.zip",
        "s3::https://host.example/a.zip?aws_access_key_secret=SECRET",
        "hg::https://SECRET@host.example/a",
        "/srv/SECRET",
    ] {
        let error = meaning(&request(source, "")).unwrap_err();
        assert!(!format!("{error:?}").contains("SEC"), "{source}: {error}");
    }
}
