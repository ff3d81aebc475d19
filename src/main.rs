fn main() -> std::process::ExitCode {
    workflow::cli::run_program()
}
