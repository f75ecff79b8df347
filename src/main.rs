fn main() -> std::process::ExitCode {
    tensorguard::run()
}
