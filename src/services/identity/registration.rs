//! The URL of GitHub's registration form, filled in with the least permissions.

use crate::context::Context;
use crate::github::{GitHub, RepositoryAddress};
use crate::messages::{self, Message, Result};
use crate::model::NextAction;
use crate::model::app::Permissions;
use crate::rules::app_permissions::list_recommended_permissions;
use crate::rules::next::{CommandOutcome, get_next_actions};
use crate::store::RefSnapshot;

const MAX_APP_NAME_LENGTH: usize = 34;
const APP_NAME_SUFFIX: &str = "-agents";

pub struct Registration {
    pub url: String,
    pub permissions: Permissions,
    pub steps: Vec<Message>,
    pub next_actions: Vec<NextAction>,
}

pub fn describe_registration(context: &Context, known_refs: &RefSnapshot) -> Result<Registration> {
    let address = context.require_repository_address()?;
    // Verification examines the permissions again, so an outdated policy does no harm here.
    let fetch_result = context.fetch_refs(known_refs);
    let permissions =
        list_recommended_permissions(fetch_result.as_ref().unwrap_or(known_refs).get_policy());

    // A private App can be installed only on the account that owns it.
    let owner_result = GitHub::new(context.runner.clone(), address.clone())
        .and_then(|github| github.is_owned_by_organization());
    let is_organization = owner_result.unwrap_or_else(|error| {
        let organization_url = format_registration_url(&address, true, &permissions);
        context.add_warning(messages::github::identity::format_owner_unknown(
            error,
            organization_url,
        ));
        false
    });
    Ok(Registration {
        url: format_registration_url(&address, is_organization, &permissions),
        permissions,
        steps: vec![
            messages::github::identity::format_register_step(),
            messages::github::identity::format_generate_key_step(),
            messages::github::identity::format_install_step(format!(
                "{}/{}",
                address.owner, address.name
            )),
            messages::github::identity::format_configure_step(),
        ],
        next_actions: get_next_actions(&CommandOutcome::AppRegistrationDescribed),
    })
}

/// The components of `address` have no character that a query string must escape.
fn format_registration_url(
    address: &RepositoryAddress,
    is_organization: bool,
    permissions: &Permissions,
) -> String {
    let RepositoryAddress { host, owner, name } = address;
    let account_path = if is_organization {
        format!("/organizations/{owner}")
    } else {
        String::new()
    };
    // An App's name is unique on its host.
    let mut app_name = format!("{owner}-{name}");
    app_name.truncate(MAX_APP_NAME_LENGTH - APP_NAME_SUFFIX.len());
    let mut url = format!(
        "https://{host}{account_path}/settings/apps/new?name={app_name}{APP_NAME_SUFFIX}&url=https://{address}&public=false&webhook_active=false"
    );
    for (permission, access) in permissions {
        url.push_str(&format!("&{permission}={access}"));
    }
    url
}
