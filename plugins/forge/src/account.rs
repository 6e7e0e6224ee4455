//! The bot's accounts and people's, as commits name them.

use std::sync::Arc;

use chrono::NaiveDate;
use serde::Deserialize;

use crate::error::Optional;
use crate::http::{Http, Installation, Installed, Login, Reach, header};
use crate::text::{encode, one_line};
use crate::{Error, Forges, Kind, Project, Result};

/// An account, with an address by which its forge knows its commits.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// Its login.
    pub login: String,
    /// One line, with no `<` or `>`. GitHub and GitLab have addresses that keep the real one private.
    pub email: String,
}

#[derive(Deserialize)]
struct Profile {
    id: u64,
    login: Option<String>,
    username: Option<String>,
    email: Option<String>,
}

impl Profile {
    fn identity(self, http: &Http) -> Identity {
        let plain = |text: &str| one_line(&text.replace(['<', '>'], ""));
        let login = plain(&self.login.or(self.username).unwrap_or_default());
        let domain = format!("users.noreply.{}", http.site.url.host_str().unwrap_or_default());
        let email = match http.site.kind {
            Kind::GitHub => format!("{}+{login}@{domain}", self.id),
            Kind::GitLab => format!("{}-{login}@{domain}", self.id),
            Kind::Gitea => plain(&self.email.unwrap_or_default()),
        };
        Identity { login, email }
    }
}

/// What a forge says of a token.
#[derive(Default)]
pub(crate) struct Grant {
    /// `None` where the forge does not tell, as for a fine-grained token.
    pub scopes: Option<Vec<String>>,
    pub expires: Option<NaiveDate>,
}

#[derive(Deserialize)]
pub(crate) struct App {
    pub slug: String,
    pub html_url: String,
}

impl App {
    pub fn login(&self) -> String {
        format!("{}[bot]", self.slug)
    }
}

impl Http {
    /// The login of the account. Empty for a token that has none, such as one that was minted elsewhere.
    pub(crate) async fn account(&self) -> Result<String> {
        let http = self.installation().map_or(self, |installation| &installation.app);
        let ask = async || match http.login {
            Login::App(_) => Ok(http.get::<App>("app").await?.login()),
            _ => Ok(http.own_profile().await?.map(|it| it.identity(http).login).unwrap_or_default()),
        };
        http.account.get_or_try_init(ask).await.cloned()
    }

    async fn own_profile(&self) -> Result<Option<Profile>> {
        let user = self.get("user").await;
        // GitHub forbids this to an app's token. Elsewhere a refusal means that a scope is missing.
        if self.site.kind == Kind::GitHub { user.if_visible() } else { user.map(Some) }
    }

    pub(crate) async fn identity_of(&self, login: &str) -> Result<Option<Identity>> {
        Ok(self.profile_of(login).await?.map(|profile| profile.identity(self)))
    }

    pub(crate) async fn id_of(&self, login: &str) -> Result<Option<u64>> {
        Ok(self.profile_of(login).await?.map(|profile| profile.id))
    }

    async fn profile_of(&self, login: &str) -> Result<Option<Profile>> {
        if self.site.kind != Kind::GitLab {
            return self.get(&format!("users/{}", encode(login))).await.if_found();
        }
        let found = self.get::<Vec<Profile>>(&format!("users?username={}", encode(login))).await;
        Ok(found.if_visible()?.and_then(|found| found.into_iter().next()))
    }

    pub(crate) async fn grant(&self) -> Result<Grant> {
        #[derive(Deserialize)]
        struct GitLabToken {
            scopes: Vec<String>,
            expires_at: Option<NaiveDate>,
        }
        match self.site.kind {
            Kind::GitHub => {
                let Some(headers) = self.headers_of("user").await.if_visible()? else {
                    return Ok(Grant::default());
                };
                let split = |list: &str| list.split(',').map(|scope| scope.trim().to_owned()).collect();
                let expiry = header(&headers, "github-authentication-token-expiration");
                let expires = expiry.and_then(|time| time.get(..10)?.parse().ok());
                Ok(Grant { scopes: header(&headers, "x-oauth-scopes").map(split), expires })
            }
            Kind::GitLab => Ok(match self.get::<GitLabToken>("personal_access_tokens/self").await {
                Ok(token) => Grant { scopes: Some(token.scopes), expires: token.expires_at },
                // Only access tokens can ask about themselves.
                Err(Error::Refused { .. } | Error::NotFound { .. }) => Grant::default(),
                Err(error) => return Err(error),
            }),
            Kind::Gitea => Ok(Grant::default()),
        }
    }

    pub(crate) async fn installations(&self) -> Result<Vec<Installed>> {
        self.all("app/installations").await
    }

    /// A client that can look up accounts, which an App can do only through an installation.
    pub(crate) async fn for_lookups(self: &Arc<Self>) -> Result<Arc<Self>> {
        if !matches!(self.login, Login::App(_)) {
            return Ok(Arc::clone(self));
        }
        let Some(installed) = self.installations().await?.into_iter().find(|it| it.suspended_at.is_none())
        else {
            let page = self.get::<App>("app").await?.html_url;
            return Err(Error::Unusable(format!(
                "The App is installed nowhere. Install it at {page}/installations/new, then try again."
            )));
        };
        let installation = Installation::new(Arc::clone(self), Reach::Accounts(installed.id));
        Ok(Arc::new(self.beside(Login::Installation(installation), String::new())))
    }
}

impl Forges {
    /// The bot's own account at the first configured forge, if its login there has one.
    pub async fn identity(&self) -> Result<Option<Identity>> {
        let sites = self.sites.get();
        let first = sites.iter().find_map(|site| Some((site, site.all_credentials().next()?.1)));
        let Some((site, credentials)) = first else { return Ok(None) };
        let http = self.clients.for_account(site, credentials)?;
        match http.account().await?.as_str() {
            "" => Ok(None),
            login => http.for_lookups().await?.identity_of(login).await,
        }
    }
}

impl Project {
    /// The login of the token's account, which for an App ends in `[bot]`. Empty for a token that has none.
    pub async fn account(&self) -> Result<String> {
        self.http.account().await
    }

    /// The account with this login, if there is one.
    pub async fn identity_of(&self, login: &str) -> Result<Option<Identity>> {
        self.http.identity_of(login).await
    }

    /// The login that config links a chat user to.
    pub fn login_of(&self, person: &str) -> Option<&str> {
        self.http.site.people.get(person).map(String::as_str)
    }

    /// The id of the chat user whom config links to a login.
    pub fn person_of(&self, login: &str) -> Option<&str> {
        let mut people = self.http.site.people.iter();
        people.find(|(_, linked)| linked.eq_ignore_ascii_case(login)).map(|(person, _)| person.as_str())
    }

    /// Whether the token may push a change to `.github/workflows`. `None` if GitHub does not tell.
    pub async fn may_change_workflows(&self) -> Result<Option<bool>> {
        if self.kind() != Kind::GitHub {
            return Ok(Some(true));
        }
        if let Some(installation) = self.http.installation() {
            // The permission may have been granted a moment ago.
            installation.forget().await;
            return Ok(Some(installation.current().await?.permissions.contains_key("workflows")));
        }
        Ok(self.http.grant().await?.scopes.map(|scopes| scopes.iter().any(|scope| scope == "workflow")))
    }
}
