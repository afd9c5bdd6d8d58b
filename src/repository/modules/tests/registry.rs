//! The registry protocol, and what is fetched when.

use super::*;

#[tokio::test]
async fn a_release_is_downloaded_once_however_it_is_asked_for() {
    let scenario = Scenario::empty();
    publish(&scenario, &["1.0.0", "1.1.0", "2.0.0"]);
    let cache = cache(&scenario);
    assert_eq!(cache.lookup(&request(MODULE, "1.1.0")), ModuleLookup::NotFetched);

    let submodule = format!("{MODULE}//modules/pool");
    let (pinned, again, range) = tokio::join!(
        get(&cache, MODULE, "1.1.0"),
        get(&cache, MODULE, "1.1.0"),
        get(&cache, &submodule, "~> 1.0"),
    );
    assert_eq!(pinned, again);
    let [pinned, range] = [pinned.unwrap(), range.unwrap()];
    assert_eq!([code(&pinned), code(&range)], ["# 1.1.0", "# pool"]);
    assert_eq!(range.version.as_deref(), Some("1.1.0"));
    assert!(pinned.is_version_certain && !range.is_version_certain);
    assert_eq!(scenario.cloud.request_count(), 3);
}

#[tokio::test]
async fn a_second_run_asks_only_about_ranges() {
    let scenario = Scenario::empty();
    publish(&scenario, &["1.0.0"]);
    get(&cache(&scenario), MODULE, ">= 1").await.unwrap();
    let before = scenario.cloud.request_count();

    assert!(get(&cache(&scenario), MODULE, "= v1.0").await.unwrap().is_version_certain);
    assert_eq!(scenario.cloud.request_count(), before);
    get(&cache(&scenario), MODULE, ">= 1").await.unwrap();
    assert_eq!(scenario.cloud.request_count(), before + 1);

    let offline = ModuleCache { fetching: Fetching::Off, ..cache(&scenario) };
    assert!(!get(&offline, MODULE, ">= 1").await.unwrap().is_version_certain);
    assert!(get(&offline, MODULE, "2.0.0").await.unwrap_err().contains("--no-fetch"));
    assert_eq!(scenario.cloud.request_count(), before + 1);
}

#[tokio::test]
async fn a_range_follows_new_releases_and_outlasts_an_outage() {
    let scenario = Scenario::empty();
    publish(&scenario, &["1.0.0"]);
    let cache = cache(&scenario);
    let after = async |time| {
        let_pass(time).await;
        cache.refresh().await;
        code(&get(&cache, MODULE, "~> 1.0").await.unwrap())
    };
    assert_eq!(after(Duration::ZERO).await, "# 1.0.0");
    publish(&scenario, &["1.0.0", "1.1.0"]);
    assert_eq!(after(RETRY_AFTER).await, "# 1.0.0");
    assert_eq!(after(LOOK_UP_AFTER).await, "# 1.1.0");
    scenario.cloud.clear_faults();
    assert_eq!(after(LOOK_UP_AFTER).await, "# 1.1.0");
    assert_eq!(cache.notices().len(), 1);
    publish(&scenario, &["1.2.0"]);
    assert_eq!(after(LOOK_UP_AFTER).await, "# 1.2.0");
    assert!(cache.notices().is_empty());
}

#[tokio::test]
async fn a_failure_is_remembered_briefly_and_then_retried() {
    let scenario = Scenario::empty();
    list_versions(&scenario, &["1.0.0"]);
    serve(&scenario, "/download", Effect::reply(401, "SECRET is wrong"));
    let cache = cache(&scenario);
    let why = get(&cache, MODULE, "1.0.0").await.unwrap_err();
    assert!(why.contains("401: Unauthorized; set TF_TOKEN_registry_example_com"), "{why}");
    assert!(!why.contains("SECRET"));

    publish(&scenario, &["1.0.0"]);
    assert_eq!(get(&cache, MODULE, "1.0.0").await, Err(why));
    let_pass(RETRY_AFTER).await;
    cache.refresh().await;
    assert!(matches!(cache.lookup(&request(MODULE, "1.0.0")), ModuleLookup::Found(_)));
}

#[tokio::test]
async fn a_registry_that_cannot_be_reached_is_tried_once_for_all_its_modules() {
    let scenario = Scenario::empty();
    let requests: Vec<_> = (0..50).map(|n| request(&format!("acme/m{n}/google"), "")).collect();
    let cache = cache(&scenario);
    cache.fetch(&requests).await;
    assert!(requests.iter().all(|it| matches!(cache.lookup(it), ModuleLookup::Failed(_))));
    // The simulator is the proxy, and sees the attempt and its one retry.
    assert_eq!(scenario.cloud.requests("registry.terraform.io:443").len(), 2);
}

#[tokio::test]
async fn the_token_goes_to_the_registry_alone() {
    let scenario = Scenario::empty();
    let storage = Scenario::empty();
    list_versions(&scenario, &["1.0.0", "2.0.0"]);
    let signed = format!("{}/blob//*?archive=zip&signature=a%2Bb", storage.cloud.url());
    let in_body = Effect::reply(200, json!({"location": signed}).to_string());
    serve(&scenario, "/1.0.0/download", in_body);
    locate(&scenario, "2.0.0", "./page");
    let page = r#"<meta name="terraform-get" content="/moved.zip//gke-1a2b">"#;
    serve(&scenario, "/2.0.0/page?terraform-get=1", Effect::reply(200, page));
    let moved = Effect::reply(302, "").with_header("location", storage.cloud.url());
    serve(&scenario, "/moved.zip", moved);
    serve(&storage, "", Effect::reply(200, zip(&[("gke-1a2b/main.tf", "# zipped")])));

    for version in ["1.0.0", "2.0.0"] {
        assert_eq!(code(&get(&cache(&scenario), MODULE, version).await.unwrap()), "# zipped");
    }
    let tokens = |server: &Scenario| -> HashSet<_> {
        let requests = server.cloud.requests("");
        requests.iter().map(|it| it.header("authorization").map(str::to_owned)).collect()
    };
    assert_eq!(tokens(&scenario), [Some("Bearer SECRET".to_owned())].into());
    assert_eq!(tokens(&storage), [None].into());
    assert_eq!(storage.cloud.requests("")[0].target, "/blob?signature=a%2Bb");
}

#[tokio::test]
async fn a_location_that_is_not_safe_is_refused() {
    for (location, words) in [
        ("git::file:///srv/module", "not a well-formed https or ssh URL"),
        ("file:///srv/module", "is not a registry, Git"),
        ("git::https://git.example.com/a//../../other", "outside the package"),
        ("/files.tgz//absent", "has no folder `absent`"),
        ("/circle", "more than 3 others"),
        ("/login.zip", "not a zip, tar or tar.gz"),
    ] {
        let scenario = Scenario::empty();
        list_versions(&scenario, &["1.0.0"]);
        locate(&scenario, "1.0.0", location);
        serve(&scenario, "/files.tgz", Effect::reply(200, tar_gz(&[("main.tf", "")])));
        let circle = Effect::reply(200, "").with_header("x-terraform-get", "/circle");
        serve(&scenario, "/circle", circle);
        serve(&scenario, "/login.zip", Effect::reply(200, "<html>"));
        let why = get(&cache(&scenario), MODULE, "").await.unwrap_err();
        assert!(why.contains(words), "{location}: {why}");
    }
}

#[tokio::test]
async fn a_full_cache_gives_up_only_what_is_not_in_use() {
    let scenario = Scenario::empty();
    publish(&scenario, &["1.0.0", "2.0.0"]);
    let folders = FolderCache::new(&scenario.folder().join("small"));
    let fetcher = Fetcher::new(folders, 10_000, &scenario.environment());
    let cache = ModuleCache { fetcher, ..cache(&scenario) };
    let first = get(&cache, MODULE, "1.0.0").await.unwrap();
    assert!(get(&cache, MODULE, "2.0.0").await.unwrap_err().contains("in use are past the limit"));
    assert_eq!(code(&first), "# 1.0.0");

    let_pass(MAX_IDLE).await;
    cache.refresh().await;
    assert_eq!(code(&get(&cache, MODULE, "2.0.0").await.unwrap()), "# 2.0.0");
    assert!(!first.package.exists());
}
