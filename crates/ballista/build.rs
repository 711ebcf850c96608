//! Sets `cfg(shared)` if the public workloads are at hand, so that tests on them run.

fn main() {
    println!("cargo::rustc-check-cfg=cfg(shared)");
    println!("cargo::rerun-if-env-changed=MOCONA_SHARED");
    if std::env::var_os("MOCONA_SHARED").is_some() {
        println!("cargo::rustc-cfg=shared");
    }
}
