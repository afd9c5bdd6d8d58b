use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

const POOL: &str = "projects/acme-1/locations/us-east1-b/clusters/prod/nodePools/main";

fn pattern(text: &str) -> ResourcePattern {
    text.parse().unwrap()
}

fn matches(text: &str, name: &str) -> bool {
    let patterns = Patterns::new([pattern(text)].iter()).unwrap();
    !patterns.matching(&name.parse().unwrap()).is_empty()
}

fn may_match_within(pattern: &ResourcePattern, prefix: &str) -> bool {
    !Patterns::new([pattern].into_iter()).unwrap().matching_within(prefix).is_empty()
}

#[test]
fn a_star_stays_within_one_segment() {
    assert!(!matches("projects/acme-*/locations/*/clusters/*", POOL));
    assert!(matches("projects/acme-*/locations/*/clusters/*/nodepools/*", POOL));
    assert!(matches("projects/acme-1/**", POOL));
}

#[test]
fn a_self_link_is_a_pattern() {
    let link = format!("https://example.com/v1/{}", POOL.replace("locations", "zones"));
    assert!(matches(&link, POOL));
}

#[test]
fn a_pattern_that_can_never_match_is_refused() {
    let texts =
        ["allow-ssh", "*", "projects/acme/*", "projects/acme/global/firewall/ssh", "projects/[/**"];
    for text in texts {
        assert!(text.parse::<ResourcePattern>().is_err(), "{text}");
    }
}

#[test]
fn a_pattern_reaches_only_the_prefixes_that_fit_it() {
    let cases = [
        ("projects/acme/locations/*/clusters/*", true),
        ("projects/ACME/**", true),
        ("**/nodePools/main", true),
        ("projects/{other,acme}/**", true),
        ("projects/{other/global,acme/locations}/**", true),
        ("projects/[a-c]cm?/**", true),
        ("projects/acme/global/firewalls/*", false),
        ("projects/acme-2/**", false),
        ("projects/[!a]*/**", false),
        ("projects/{other/locations,acme/global}/**", false),
        ("projects/acme/locations-2/**", false),
    ];
    for (text, expected) in cases {
        assert_eq!(may_match_within(&pattern(text), "projects/acme/locations"), expected, "{text}");
    }
}

#[test]
fn five_thousand_patterns_of_each_shape_are_matched() {
    let shapes = [
        "projects/acme/locations/l/clusters/c-#/nodePools/main",
        "**/c-#/**",
        "projects/*/**/*-#/**/m*",
        "projects/{a,b,c,d,acme,p#}/**/{c,d}-#/*/[l-n]ain",
    ];
    let name = "projects/acme/locations/l/clusters/c-4321/nodePools/main".parse().unwrap();
    for shape in shapes {
        let all = Vec::from_iter((0..5000).map(|n| pattern(&shape.replace('#', &n.to_string()))));
        assert_eq!(Patterns::new(all.iter()).unwrap().matching(&name), [4321], "{shape}");
    }
}

#[test]
fn braces_that_multiply_stay_small() {
    let text = format!("**/{}", "{ab,cd}".repeat(40));
    let patterns = Patterns::new(vec![pattern(&text); 60].iter()).unwrap();
    let name = format!("projects/p/global/firewalls/{}", "abcd".repeat(20));
    assert_eq!(patterns.matching(&name.parse().unwrap()).len(), 60);
}

/// Globs over so few characters that many of them match and share their beginnings.
fn globs() -> impl Strategy<Value = String> {
    let atoms = &["a", "B", "-", "é", "/", "/", "*", "?", "**", "/**/", "[ab]", "[!a]", r"\*"];
    let text = select(atoms).prop_map(str::to_owned).prop_recursive(3, 12, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(|parts| parts.concat()),
            vec(inner, 1..7).prop_map(|branches| format!("{{{}}}", branches.join(","))),
        ]
    });
    vec(text, 1..5).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_set_agrees_with_matching_each_glob_alone(
        texts in vec(globs(), 1..12),
        names in vec("[abAé*-]{1,2}(/[abB-]{1,2}){0,3}", 40),
    ) {
        let unchecked =
            |text: &String| ResourcePattern { text: text.clone() };
        let patterns = Vec::from_iter(texts.iter().map(unchecked));
        let set = Patterns::new(patterns.iter()).unwrap();
        let plain =
            Vec::from_iter(texts.iter().map(|it| parse_glob(it).unwrap().compile_matcher()));
        for name in &names {
            let expected = Vec::from_iter((0..plain.len()).filter(|n| plain[*n].is_match(name)));
            prop_assert_eq!(&set.0.matching(name), &expected, "{}", name);

            let segment_ends = name.match_indices('/').map(|(end, _)| end).chain([name.len()]);
            for prefix in segment_ends.map(|end| &name[..end]) {
                let within = set.matching_within(prefix);
                prop_assert!(expected.iter().all(|position| within.contains(position)));
                for (position, pattern) in patterns.iter().enumerate() {
                    prop_assert_eq!(may_match_within(pattern, prefix), within.contains(&position));
                }
            }
        }
    }
}
