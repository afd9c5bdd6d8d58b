fn main() -> std::process::ExitCode {
    gke_drift::cli::main()
}
