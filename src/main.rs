/// A scan makes millions of small allocations on several threads, which this serves with less CPU.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    gke_drift::main()
}
