//! Signing out: removes a server's tokens from the store, and revokes them (RFC 7009).

use mcprove_model::oauth::Discovery;
use reqwest::Method;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::{Authorizer, store::Grant};

pub enum Forgotten {
    /// There were no tokens.
    Nothing,
    Revoked,
    /// They work until they expire, for this reason.
    NotRevoked(String),
}

impl Authorizer {
    /// The registration goes too, if nothing else uses it.
    pub async fn forget(&self) -> Result<Forgotten, String> {
        let (key, Some(store)) = (self.key(), &self.settings.store) else {
            return Ok(Forgotten::Nothing);
        };
        if store.read()?.grant_for(&key).is_none() {
            return Ok(Forgotten::Nothing);
        }
        // Read again under the lock, since another process may have refreshed them.
        let removed = store.lock().await?.change(|contents| {
            let removed = contents.grant_for(&key);
            contents
                .grants
                .retain(|grant| !grant.servers.contains(&key));
            contents
                .registrations
                .retain(|issuer, _| contents.grants.iter().any(|grant| grant.issuer == *issuer));
            removed
        })?;
        let Some(grant) = removed else {
            return Ok(Forgotten::Nothing);
        };
        Ok(match self.revoke(&grant).await {
            Ok(()) => Forgotten::Revoked,
            Err(why) => Forgotten::NotRevoked(why),
        })
    }

    /// It asks the stored issuer, since the server could now name another.
    async fn revoke(&self, grant: &Grant) -> Result<(), String> {
        let found = Discovery {
            issuer: grant.issuer.clone(),
            authorization: self.web.metadata_of(&grant.issuer).await?,
            ..Discovery::default()
        };
        let endpoint = found.authorization["revocation_endpoint"]
            .as_str()
            .ok_or("the authorization server offers no revocation")?;
        if !found.is_issuer_right() {
            return Err("the authorization server's metadata is that of another issuer".into());
        }
        let mut outcome = Ok(());
        if let Some(token) = &grant.refresh_token {
            outcome = self
                .revoke_one(endpoint, grant, "refresh_token", token)
                .await;
        }
        let token = &grant.access_token;
        outcome.and(
            self.revoke_one(endpoint, grant, "access_token", token)
                .await,
        )
    }

    async fn revoke_one(
        &self,
        endpoint: &str,
        grant: &Grant,
        kind: &str,
        token: &str,
    ) -> Result<(), String> {
        let client = &grant.client;
        let basic = client.secret.as_ref().filter(|_| !client.posts_secret);
        let mut fields = self.signed_proof(grant)?;
        fields.extend([
            ("token", token.to_owned()),
            ("token_type_hint", kind.to_owned()),
        ]);
        if basic.is_none() {
            fields.push(("client_id", client.id.clone()));
            fields.extend(client.secret.clone().map(|it| ("client_secret", it)));
        }
        let form = Serializer::new(String::new()).extend_pairs(fields).finish();
        let encoded = |text: &str| String::from_iter(byte_serialize(text.as_bytes()));
        let sent = self.web.send(Method::POST, endpoint, |request| {
            let request = request
                .header("content-type", "application/x-www-form-urlencoded")
                .body(form);
            match basic {
                Some(secret) => request.basic_auth(encoded(&client.id), Some(encoded(secret))),
                None => request,
            }
        });
        match sent.await? {
            (200..=299, _) => Ok(()),
            (status, _) => Err(format!(
                "the authorization server answered HTTP {status} for the {}",
                kind.replace('_', " ")
            )),
        }
    }
}
