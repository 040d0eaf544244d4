infersweep_component(srt COLD PUBLIC job yaml PRIVATE plan platform)
