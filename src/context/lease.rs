//! Leases keep two clones from merging, or from calling a provider, at the same time.
//!
//! Processes that share a git directory exclude each other with a file lock. So the holder of that lock may take over a
//! lease that names its own host, boot and directory: the process that wrote it is dead. Any other lease has to expire,
//! because a copy of a clone has the same clone id and other lock files.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use super::command_context::Context;
use crate::messages::Result;
use crate::model::Digest;
use crate::model::records::Lease;

/// Covers the network calls before and after the leased work.
pub const LEASE_MARGIN: Duration = Duration::from_secs(90);
/// A lease that expires later than this is ignored, so that a forged one cannot block other clones indefinitely.
const MAX_LEASE_DURATION: Duration = Duration::from_hours(24);
/// Linux has them. Elsewhere the directory's device, inode and creation time tell copies apart.
const MACHINE_ID_PATHS: [&str; 2] = [
    "/proc/sys/kernel/hostname",
    "/proc/sys/kernel/random/boot_id",
];

pub fn create_lease(context: &Context, work_duration: Duration) -> Result<Lease> {
    let lease_duration = (work_duration + LEASE_MARGIN).min(MAX_LEASE_DURATION - LEASE_MARGIN);
    Ok(Lease {
        holder: context.store.clone_id.get_or_create()?.clone(),
        expires: context.get_current_time() + lease_duration,
        instance: Some(compute_instance_digest(context)?),
    })
}

pub fn is_held_by_other_clone(context: &Context, lease: Option<&Lease>) -> bool {
    let Some(lease) = lease else { return false };
    let now = context.get_current_time();
    (now..now + MAX_LEASE_DURATION).contains(&lease.expires) && !is_own_lease(context, lease)
}

/// Whether work of `work_duration` that starts now ends well before `lease` expires.
pub fn covers_duration(context: &Context, lease: &Lease, work_duration: Duration) -> bool {
    let work_duration = work_duration.min(MAX_LEASE_DURATION - 2 * LEASE_MARGIN);
    context.get_current_time() + work_duration + LEASE_MARGIN / 2 < lease.expires
}

fn is_own_lease(context: &Context, lease: &Lease) -> bool {
    context.store.clone_id.is_this_clone(&lease.holder)
        && compute_instance_digest(context).is_ok_and(|digest| lease.instance == Some(digest))
}

/// A digest, because everyone who can read the repository can read a lease.
fn compute_instance_digest(context: &Context) -> Result<Digest> {
    let directory = context.store.state_directory.canonicalize_utf8()?;
    let metadata = fs_err::metadata(&directory)?;
    let mut parts = vec![
        directory.into_string(),
        metadata.dev().to_string(),
        metadata.ino().to_string(),
        format!("{:?}", metadata.created().ok()),
    ];
    parts.extend(MACHINE_ID_PATHS.map(|path| std::fs::read_to_string(path).unwrap_or_default()));
    Ok(Digest::from_parts(parts))
}
