// The commands, in the order of --help. Each function is defined in commands/.
NND_COMMAND(RunCommand)
NND_COMMAND(BenchCommand)
NND_COMMAND(InspectCommand)
NND_COMMAND(ExplainCommand)
NND_COMMAND(ProfileCommand)
NND_COMMAND(DevicesCommand)
NND_COMMAND(ConformCommand)
