//! Job folders that the store knows nothing of, as after an older copy of it was put back.

use threadwright_host::Result;

use crate::context::Core;
use crate::model::Job;

/// Renames each, so that no new job with its number takes it over and deletes what it holds.
pub(crate) async fn set_aside(core: &Core) -> Result<()> {
    let Ok(folders) = core.host.data_dir().join("jobs").read_dir() else { return Ok(()) };
    let first_free = core.host.read(Job::next_id).await?;
    for folder in folders {
        let folder = folder?;
        let number = folder.file_name().to_str().and_then(|name| name.parse::<i64>().ok());
        if number.is_some_and(|number| number >= first_free) {
            let aside =
                folder.path().with_extension(format!("orphan-{}", chrono::Utc::now().timestamp_millis()));
            std::fs::rename(folder.path(), &aside)?;
            tracing::warn!("the store has no job for a folder, which is kept as {}", aside.display());
        }
    }
    Ok(())
}
