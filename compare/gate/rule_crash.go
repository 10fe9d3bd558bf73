package gate

// patchedCrashed fails a patched server that died under load.
func patchedCrashed(s subject) []ruling {
	if crashes := s.result.Patched.Crashes; len(crashes) > 0 {
		return []ruling{{topic: "crash", status: Fail, why: crash(crashes[0])}}
	}
	return nil
}

// crash is how the server died, with the end of its log.
type crash string

func (c crash) String() string {
	return "The patched server went down under load: «" + string(c) + "»"
}
