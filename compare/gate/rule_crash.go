package gate

// patchedCrashed fails a patched server that died under load.
func patchedCrashed(s subject) []ruling {
	if crashes := s.result.Patched.Crashes; len(crashes) > 0 {
		return fail("crash", "The patched server went down under load: «%s»", crashes[0])
	}
	return nil
}
