use super::*;
pub struct Containers;
pub fn is_engine(launch: &Launch) -> bool {
    let program = Path::new(&launch.program).file_stem().unwrap_or_default();
    program == "docker" || program == "podman"
}
pub fn remove_containers() {}
impl Containers { pub fn new(_: &Launch, _: &Wish) -> Result<super::copy::ConfinedCopy, NoSandbox> { Err(NoSandbox{reason:"x".into(), remedy:""}) } }
