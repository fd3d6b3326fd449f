fn main() -> std::process::ExitCode {
    ahub::cli::main()
}
