package gate

// nothingPatched holds back two sides that are the same server, which would look perfect. It fails nothing and hides no
// failure, since a server may read something that inferpair cannot see.
func nothingPatched(s subject) []ruling {
	if s.result.Sameness == "" {
		return nil
	}
	return holdBack("patched", "The two sides %s, so no patch was tested. Check that the patched server was rebuilt "+
		"and restarted. Add --self-check if that is meant, or if they differ in something else.", s.result.Sameness)
}
