infersweep_component(outcome PUBLIC eval recipes runners samples PRIVATE inferencex secrets tables)
