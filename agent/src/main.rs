fn main() -> std::process::ExitCode {
    fabricwatch_agent::main()
}
