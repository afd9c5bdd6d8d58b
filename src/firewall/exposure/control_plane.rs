//! What reaches a control plane. It lies outside the network, so no firewall rule has a say.

use std::sync::Arc;

use super::masking::kinds_in;
use super::spelling::Speller;
use crate::firewall::{Access, Flow, Packets};
use crate::model::exposure::{Admitted, Endpoint, ExposureRow, ExposureTarget, Question};
use crate::model::{AddressSet, ResourceName, Traffic};

/// With `is_hidden`, the authorized networks are sensitive.
pub(super) fn rows(
    cluster: &ResourceName,
    access: &Access,
    question: &Question,
    is_hidden: bool,
) -> Vec<ExposureRow> {
    let https = Traffic::parse("tcp", &["443"]).expect("the port is a constant");
    let traffic = https.intersection(&question.traffic());
    if traffic.is_empty() {
        return Vec::new();
    }
    let mut rows = RowBuilder { cluster, question, traffic, is_hidden, rows: Vec::new() };
    let asked = question.sources();
    if access.has_public_endpoint {
        rows.add_public_endpoint(access, &asked.public());
    }
    if access.has_private_endpoint {
        rows.add_private_endpoint(access, &asked.private());
    }
    if access.has_dns_endpoint {
        let anyone = AddressSet::everything();
        rows.add_listed(Endpoint::Dns, &anyone, &asked, ", for callers that IAM admits");
    }
    rows.rows
}

struct RowBuilder<'a> {
    cluster: &'a ResourceName,
    question: &'a Question,
    traffic: Traffic,
    is_hidden: bool,
    rows: Vec<ExposureRow>,
}

impl RowBuilder<'_> {
    fn add_public_endpoint(&mut self, access: &Access, asked: &AddressSet) {
        let asked = asked.intersection(&AddressSet::any_ipv4());
        let Some(authorized) = &access.authorized else {
            let why = ", since authorized networks are off";
            return self.add_listed(Endpoint::Public, &AddressSet::any_ipv4(), &asked, why);
        };
        self.add_authorized(Endpoint::Public, authorized, &asked, "");
        if access.admits_google_cloud && !asked.is_empty() {
            let is_undetermined = self.question.from.is_some();
            self.add_unlisted(Endpoint::Public, "Google Cloud's public addresses", is_undetermined);
        }
    }

    fn add_private_endpoint(&mut self, access: &Access, asked: &AddressSet) {
        let asked = asked.intersection(&AddressSet::any_ipv4());
        let reach = if access.has_global_access { "" } else { ", in the cluster's region only" };
        let Some(authorized) =
            access.authorized.as_ref().filter(|_| access.guards_private_endpoint)
        else {
            return self.add_listed(Endpoint::Private, &AddressSet::any_ipv4(), &asked, reach);
        };
        self.add_authorized(Endpoint::Private, authorized, &asked, reach);
        if !asked.is_empty() && (self.is_hidden || !authorized.covers(&asked)) {
            self.add_unlisted(Endpoint::Private, "the cluster's own subnet and pods", true);
        }
    }

    fn add_authorized(
        &mut self,
        endpoint: Endpoint,
        authorized: &AddressSet,
        asked: &AddressSet,
        suffix: &str,
    ) {
        if !self.is_hidden {
            self.add_listed(endpoint, authorized, asked, suffix);
        } else if !kinds_in(authorized).narrow(asked).is_empty() {
            self.add(endpoint, Speller::hidden(), true);
        }
    }

    fn add_listed(
        &mut self,
        endpoint: Endpoint,
        written: &AddressSet,
        asked: &AddressSet,
        suffix: &str,
    ) {
        let flow = Flow { peers: written.intersection(asked), traffic: self.traffic.clone() };
        if flow.peers.is_empty() {
            return;
        }
        let packets =
            Packets { traffic: flow.traffic.clone(), ..Packets::with_peers(flow.peers.clone()) };
        let mut admitted = Speller::new(self.question, written.clone(), &packets).spell_one(&flow);
        admitted.summary += suffix;
        self.add(endpoint, admitted, false);
    }

    /// Adds sources whose addresses are not known.
    fn add_unlisted(&mut self, endpoint: Endpoint, who: &str, is_undetermined: bool) {
        let admitted = Admitted {
            traffic: self.traffic.entries(),
            exact: true,
            summary: format!("{} from {who}", self.traffic),
            ..Admitted::default()
        };
        self.add(endpoint, admitted, is_undetermined);
    }

    fn add(&mut self, endpoint: Endpoint, admitted: Admitted, undetermined: bool) {
        let row = ExposureRow::new(self.cluster, ExposureTarget::ControlPlane, Arc::new(admitted));
        self.rows.push(ExposureRow { endpoint: Some(endpoint), undetermined, ..row });
    }
}
