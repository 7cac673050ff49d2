"""What the built-in prompts are about."""

PEOPLE = ["Ada", "Bilal", "Carmen", "Dmitri", "Esi", "Farah", "Goran", "Hana", "Ivo", "Jun", "Kofi", "Lena", "Mateo"]
PARTS = ["bolt", "gasket", "hinge", "bracket", "valve", "spring", "washer", "bearing", "clamp", "rivet", "pulley"]
CITIES = ["Lyon", "Osaka", "Accra", "Porto", "Leeds", "Quito", "Perth", "Tartu", "Pune", "Bergen"]
