//! A state that is locked while it is checked.

use gke_drift::testing::Scenario;
use jiff::SignedDuration;

use crate::binary::Binary;

const OPENED: &str = "critical changed allow-ssh source_ranges";

#[test]
fn only_a_recent_applys_lock_makes_a_finding_settle_and_check_counts_it_all_the_same() {
    let locks = [
        ("OperationTypeApply", 0, true),
        ("OperationTypePlan", 0, false),
        ("OperationTypeApply", 24, false),
    ];
    for (operation, hours, settling) in locks {
        let scenario = Scenario::new();
        scenario.open_ssh();
        scenario.lock_state(operation, SignedDuration::from_hours(hours));
        assert_eq!(scenario.finds(&[], &[OPENED])["findings"][0]["settling"], settling);
    }
}
