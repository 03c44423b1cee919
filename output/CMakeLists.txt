probec_stage(output USES probec_common)
