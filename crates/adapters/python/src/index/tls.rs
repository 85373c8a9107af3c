//! The certificates with which a gateway answers for other hosts. Their authority is made for one gateway, and only the
//! jail behind that is told of it.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;

pub(super) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(super) fn new() -> Result<Self, rcgen::Error> {
        let mut own = CertificateParams::default();
        own.distinguished_name.push(DnType::CommonName, "codegenie's gateway");
        own.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        own.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        CertifiedIssuer::self_signed(own, KeyPair::generate()?).map(Self)
    }

    pub(super) fn pem(&self) -> String {
        self.0.pem()
    }

    pub(super) fn acceptor(&self, host: &str) -> Option<TlsAcceptor> {
        let (mut own, key) = (CertificateParams::new([host.to_owned()]).ok()?, KeyPair::generate().ok()?);
        // Python demands it from 3.13 on.
        own.use_authority_key_identifier_extension = true;
        let certificate = own.signed_by(&key, &self.0).ok()?;
        let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
        let config = config.with_safe_default_protocol_versions().ok()?.with_no_client_auth();
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        Some(Arc::new(config.with_single_cert(vec![certificate.into()], key.into()).ok()?).into())
    }
}
