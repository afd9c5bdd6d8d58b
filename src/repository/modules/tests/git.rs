//! Modules in real Git repositories.

use super::*;
use crate::testing::GitRepository;

#[tokio::test]
#[ignore = "needs git"]
async fn a_tag_and_a_commit_are_pinned_and_a_branch_is_followed() {
    let scenario = Scenario::empty();
    let repository = GitRepository::new(&scenario, "modules");
    let commit = repository.commit(&[("gke/main.tf", "first")]);
    repository.git(&["tag", "v1"]);
    let at = |reference: &str| format!("git@git.example.com:modules.git//gke?ref={reference}");
    let daemon = cache(&scenario);
    let mut packages = HashSet::new();
    for (reference, is_certain) in [("v1", true), (&commit, true), ("main", false), ("", false)] {
        let module = get(&daemon, &at(reference), "").await.unwrap();
        assert_eq!((&*code(&module), module.is_version_certain), ("first", is_certain));
        packages.insert(module.package);
    }
    assert_eq!(packages.len(), 1);

    repository.commit(&[("gke/main.tf", "second")]);
    let_pass(LOOK_UP_AFTER).await;
    daemon.refresh().await;
    assert_eq!(code(&get(&daemon, &at("main"), "").await.unwrap()), "second");

    let mut without_git = scenario.variables.clone();
    without_git.insert("PATH".into(), "/absent".into());
    let data_dir = scenario.folder().join("data");
    let second_run = ModuleCache::new(&data_dir, &without_git.into_iter().collect(), Fetching::On);
    assert_eq!(code(&get(&second_run, &at("v1"), "").await.unwrap()), "first");
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_registry_may_point_into_a_repository() {
    let scenario = Scenario::empty();
    let repository = GitRepository::new(&scenario, "modules");
    let commit = repository.commit(&[("google/pool/main.tf", "pool")]);
    list_versions(&scenario, &["1.0.0"]);
    locate(&scenario, "1.0.0", &format!("git::{}//google?ref={commit}", repository.url));
    let module = get(&cache(&scenario), &format!("{MODULE}//pool"), "1.0.0").await.unwrap();
    assert_eq!(code(&module), "pool");
    assert_eq!(module.folder, module.package.join("google/pool"));
}

#[tokio::test]
#[ignore = "needs git"]
async fn a_folder_that_links_out_of_the_package_is_refused() {
    let scenario = Scenario::empty();
    let repository = GitRepository::new(&scenario, "modules");
    std::os::unix::fs::symlink(scenario.folder(), repository.folder.join("home")).unwrap();
    repository.git(&["add", "home"]);
    repository.commit(&[]);
    let why = get(&cache(&scenario), &format!("git::{}//home", repository.url), "").await;
    assert!(why.unwrap_err().contains("has no folder `home`"));
}
