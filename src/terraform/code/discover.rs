use super::CodeError;
use crate::config::Environment;
/// What a Terraform root says about its state.
#[derive(Clone, PartialEq, Eq)]
pub struct Root {
    pub workspace: String,
    /// The workspace's state, as `--state` would name it.
    pub state: String,
}

pub fn discover(_dir: &std::path::Path, _environment: &Environment) -> Result<Option<Root>, CodeError> {
    Ok(None)
}
