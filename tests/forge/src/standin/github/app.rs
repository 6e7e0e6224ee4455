//! A GitHub App: the signature of its claims, its installations, and tokens that expire.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::{TimeDelta, Utc};
use ring::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use serde_json::{Value, json};

use super::not_found;
use crate::backend::succeeded;
use crate::front::Reply;
use crate::standin::call::{Call, message};
use crate::standin::token::{Class, Token};
use crate::standin::world::{World, time};

pub(in crate::standin) const ID: u64 = 4242;

/// With one that the product has no use for, and must not ask for.
const PERMISSIONS: [(&str, &str); 9] = [
    ("actions", "write"),
    ("administration", "write"),
    ("checks", "read"),
    ("contents", "write"),
    ("issues", "write"),
    ("metadata", "read"),
    ("pull_requests", "write"),
    ("statuses", "read"),
    ("workflows", "write"),
];

pub(in crate::standin) struct App {
    public_key: Vec<u8>,
    /// Where it is installed. An installation's id is its place here, plus one.
    owners: Vec<String>,
    pub token_life: TimeDelta,
}

impl App {
    /// Writes a new private key to the file, in the form in which GitHub gives one out.
    pub fn generate(file: &Path, owners: &[&str]) -> Self {
        let keygen = |args: &[&str]| {
            succeeded(
                &Command::new("ssh-keygen").args(args).args(["-m", "PEM", "-f"]).arg(file).output().unwrap(),
            )
        };
        keygen(&["-q", "-t", "rsa", "-b", "2048", "-N", ""]);
        let public: String = keygen(&["-e"]).lines().filter(|line| !line.starts_with('-')).collect();
        Self {
            public_key: BASE64_STANDARD.decode(public).unwrap(),
            owners: owners.iter().map(|owner| owner.to_string()).collect(),
            token_life: TimeDelta::hours(1),
        }
    }

    fn verify(&self, claim: &str) -> Option<()> {
        let (signed, signature) = claim.rsplit_once('.')?;
        let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &self.public_key);
        key.verify(signed.as_bytes(), &decode(signature)?).ok()?;
        let (header, claims) = signed.split_once('.')?;
        let header: Value = serde_json::from_slice(&decode(header)?).ok()?;
        let claims: Value = serde_json::from_slice(&decode(claims)?).ok()?;
        let now = Utc::now().timestamp();
        let is_current =
            claims["iat"].as_i64()? <= now && (now + 1..=now + 600).contains(&claims["exp"].as_i64()?);
        (header["alg"] == "RS256" && claims["iss"] == ID && is_current).then_some(())
    }
}

/// Whether only the App itself may ask this.
pub(in crate::standin) fn wants_claim(path: &[&str]) -> bool {
    matches!(path, ["app", ..] | ["repos", _, _, "installation"])
}

fn granted(world: &World) -> BTreeMap<&'static str, &'static str> {
    PERMISSIONS.into_iter().filter(|(name, _)| !world.withheld.contains(name)).collect()
}

pub(super) fn route(world: &mut World, call: &Call<'_>, path: &[&str]) -> Result<Option<Reply>, Reply> {
    let app = world.app.as_ref().filter(|app| app.verify(call.request.bearer()).is_some());
    let app = app.ok_or_else(|| message(401, "A JSON web token could not be decoded"))?;
    let installation = |at: usize| json!({ "id": at + 1, "app_id": ID, "account": { "login": app.owners[at] }, "permissions": granted(world) });
    Ok(Some(match (call.request.method.as_str(), path) {
        ("GET", ["app"]) => Reply::json(
            200,
            json!({ "id": ID, "slug": "wright", "html_url": format!("{}/apps/wright", world.url) }),
        ),
        ("GET", ["app", "installations"]) => call.page(None, (0..app.owners.len()).map(installation)),
        ("GET", ["repos", owner, name, "installation"]) => {
            world.find(&format!("{owner}/{name}")).ok_or_else(not_found)?;
            Reply::json(
                200,
                installation(app.owners.iter().position(|it| it == owner).ok_or_else(not_found)?),
            )
        }
        ("POST", ["app", "installations", id, "access_tokens"]) => {
            let owner = app.owners.get(id.parse::<usize>().unwrap() - 1).ok_or_else(not_found)?.clone();
            let expires = Utc::now() + app.token_life;
            mint(world, call, owner, expires)?
        }
        _ => return Ok(None),
    }))
}

fn mint(
    world: &mut World,
    call: &Call<'_>,
    owner: String,
    expires: chrono::DateTime<Utc>,
) -> Result<Reply, Reply> {
    let granted = granted(world);
    let asked = Some(call.field("permissions").clone()).filter(|asked| !asked.is_null());
    let permissions: BTreeMap<String, String> =
        serde_json::from_value(asked.unwrap_or(json!(granted))).unwrap();
    let is_granted = |(name, level): (&String, &String)| {
        granted.get(name.as_str()).is_some_and(|most| *most == "write" || level == "read")
    };
    if !permissions.iter().all(is_granted) {
        return Err(message(422, "The permissions requested are not granted to this installation."));
    }
    let names: Option<Vec<String>> = serde_json::from_value(call.field("repositories").clone()).unwrap();
    if names.iter().flatten().any(|name| world.find(&format!("{owner}/{name}")).is_none()) {
        return Err(message(
            422,
            "There is at least one repository that does not exist or is not accessible.",
        ));
    }
    let secret = format!("ghs_{:036}", world.next_id());
    let answer = json!({ "token": secret, "expires_at": time(expires), "permissions": permissions });
    world.tokens.push(Token { secret, expires, class: Class::Installation { owner, names, permissions } });
    Ok(Reply::json(201, answer))
}
