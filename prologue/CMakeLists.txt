probec_stage(prologue USES probec_common)
