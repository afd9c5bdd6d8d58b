//! Each `FolderCache` here stands for another process, since locks belong to open files.

use super::*;

fn publish(cache: &FolderCache, name: &str, text: &str) -> Arc<HeldFolder> {
    let draft = cache.draft().unwrap();
    fs::write(draft.files().join("main.tf"), text).unwrap();
    cache.publish(draft, name).unwrap()
}

fn text(folder: &HeldFolder) -> String {
    fs::read_to_string(folder.path.join("main.tf")).unwrap()
}

#[test]
fn trimming_takes_the_longest_unused_and_spares_what_is_held() {
    let top = TempDir::new().unwrap();
    let cache = FolderCache::new(top.path());
    let held = publish(&cache, "held", "1");
    publish(&cache, "used again", "2");
    publish(&cache, "unused", "3");
    cache.open("used again").unwrap();

    let other = FolderCache::new(top.path());
    let each = other.trim_to(u64::MAX) / 3;
    assert_eq!(other.trim_to(2 * each), 2 * each);
    assert!(cache.open("unused").is_none() && cache.open("used again").is_some());
    assert_eq!(other.trim_to(0), each);
    assert_eq!(text(&held), "1");
}

#[test]
fn a_damaged_folder_is_not_used_and_is_replaced() {
    let top = TempDir::new().unwrap();
    let cache = FolderCache::new(top.path());
    let file = publish(&cache, "module", "whole").path.join("main.tf");
    fs::write(file, "").unwrap();
    assert!(cache.open("module").is_none());
    assert_eq!(text(&publish(&cache, "module", "whole")), "whole");
}

#[test]
fn only_the_draft_of_a_dead_process_is_removed() {
    let top = TempDir::new().unwrap();
    let cache = FolderCache::new(top.path());
    let alive = cache.draft().unwrap();
    let dead = cache.draft().unwrap().folder.keep();
    for draft in [alive.folder.path(), &dead] {
        File::open(draft).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    cache.trim_to(0);
    assert!(alive.files().exists() && !dead.exists());
}

#[test]
fn processes_that_publish_and_trim_at_once_each_get_a_whole_folder() {
    let top = TempDir::new().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let cache = FolderCache::new(top.path());
                for _ in 0..200 {
                    let held = publish(&cache, "shared", "same");
                    cache.trim_to(0);
                    assert_eq!(text(&held), "same");
                    drop(held);
                    cache.trim_to(0);
                }
            });
        }
    });
}

#[test]
fn the_cache_is_measured_only_when_it_may_be_full() {
    let top = TempDir::new().unwrap();
    let cache = FolderCache::new(top.path());
    publish(&cache, "first", "1");
    let each = cache.trim_to(u64::MAX);
    let quota = Quota::new(cache.clone(), 40 * each);
    // Each measurement removes a record that leads nowhere, and so can be counted.
    let leftover = cache.made(RECORDS).unwrap().join("leftover");
    let mut measured_at = Vec::new();
    for count in 2..=60 {
        fs::write(&leftover, "").unwrap();
        quota.admit(publish(&cache, &count.to_string(), "1")).unwrap();
        measured_at.extend((!leftover.exists()).then_some(count));
        assert!(cache.listed(FOLDERS).len() <= 40);
    }
    assert_eq!(measured_at, [2, 41, 52]);
}
