fn main() -> std::process::ExitCode {
    gke_drift::main()
}
