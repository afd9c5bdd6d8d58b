//! What must hold for each resource type, so that a new one is tested as soon as it is described.

use strum::IntoEnumIterator;

use super::example_name;
use crate::catalog::{self, Listed, TerraformType};
use crate::model::{ResourceName, ResourceType};
use crate::projection::{Attributes, Setting};

#[test]
fn a_name_leads_back_to_its_types_and_arguments() {
    for terraform_type in TerraformType::iter() {
        let type_name = <&str>::from(terraform_type);
        assert_eq!(type_name.parse(), Ok(terraform_type), "{type_name} is listed twice");
        if terraform_type.is_policy() {
            continue;
        }
        let template = terraform_type.name_form().template;
        let name: ResourceName = template.replace(['{', '}'], "").parse().unwrap();
        assert_eq!(name.resource_type(), terraform_type.resource_type());
        assert_eq!(name.terraform_type(), type_name);
        for (argument, value) in name.arguments() {
            assert_eq!(argument, value);
            let row = catalog::node(name.resource_type(), argument);
            assert!(row.is_some_and(|row| !row.has_value()), "{argument} needs an `identity` row");
        }
    }
}

#[test]
fn the_way_a_type_is_listed_agrees_with_its_name() {
    for resource_type in ResourceType::iter() {
        let name = example_name(resource_type);
        match catalog::descriptor(resource_type).listed {
            Listed::PerProject { segments, .. } => {
                assert!(name.as_str().starts_with(&format!("{}/{segments}/", name.scope())));
            }
            Listed::InsideParent(parent_type) => {
                let parent: ResourceName = name.parent().unwrap().parse().unwrap();
                assert_eq!(parent.resource_type(), parent_type);
            }
            Listed::Beside(sibling) => assert_eq!(name.parent(), example_name(sibling).parent()),
            Listed::PerParent => assert!(name.parent().is_some(), "{name}"),
        }
    }
}

#[test]
fn code_that_could_not_be_read_leaves_everything_unknown_and_can_be_hidden() {
    for resource_type in ResourceType::iter() {
        let mut attributes = Attributes::all_unknown(resource_type);
        for node in catalog::tree(attributes.resource_type()) {
            attributes.mark_sensitive(node);
        }
        for row in catalog::attributes(resource_type) {
            assert_eq!(attributes.setting(row), Setting::Unknown, "{row:?}");
            assert_eq!(attributes.get(row), None, "{row:?}");
            assert!(attributes.is_sensitive(row), "{row:?}");
        }
    }
}

/// A fleet keeps hundreds of thousands of these.
#[test]
fn attributes_stay_small() {
    assert!(size_of::<Attributes>() <= 104, "{}", size_of::<Attributes>());
}
