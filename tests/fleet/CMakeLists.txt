bennu_tests(fleet bennu_etcd bennu_fleet bennu_test_site PkgConfig::httplib)
foreach(fault full_partition partial_partition one_way_partition loss nat new_address)
  bennu_script_test(Namespaces.${fault} namespaces.py $<TARGET_FILE:bennu> ${fault})
endforeach()
