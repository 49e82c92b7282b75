bennu_library(designer_ui USES bennu_designer_model Qt6::Widgets PRIVATE Qt6::Svg)
# Operators have a method `emit`, which Qt would define away.
target_compile_definitions(bennu_designer_ui PUBLIC QT_NO_KEYWORDS)
