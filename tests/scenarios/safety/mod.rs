//! Under default settings, no command gives a wrong result, loses data or leaks a secret.

mod check_integrity;
mod guards;
mod landing;
mod lost_work;
mod merges;
mod records;
mod rewritten_work;
mod text;
