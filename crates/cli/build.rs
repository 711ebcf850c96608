//! Sets `cfg(shared)` when `MOCONA_SHARED` names the folder of public workloads.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(shared)");
    println!("cargo::rerun-if-env-changed=MOCONA_SHARED");
    if std::env::var_os("MOCONA_SHARED").is_some() {
        println!("cargo::rustc-cfg=shared");
    }
}
