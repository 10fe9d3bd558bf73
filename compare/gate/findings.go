package gate

func (j *judge) findings() []Finding { return []Finding{} }
